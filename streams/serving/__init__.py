"""Answers questions about a live namespace: look-ups, Redis, the web port and `status`."""
