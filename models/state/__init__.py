"""One shard of subscribers: its state, LRFMP and the churn definition."""
