"""A namespace on Kafka: its topics and the records that they hold. Workers and commands share this."""
