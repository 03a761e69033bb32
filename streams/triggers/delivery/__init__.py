"""`ebbwatch deliver`: posts the trigger topic to an HTTP endpoint."""
