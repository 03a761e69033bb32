"""`ebbwatch replay`: rebuilds a namespace under another name, and finds what differs."""
