"""Looking subscribers up: in a worker's memory, in the copy that workers keep in Redis, or in a changelog."""
