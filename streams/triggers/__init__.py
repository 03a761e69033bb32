"""Retention triggers on Kafka: what holds them back, their sending, and the ledger."""
