"""A streaming retention engine for pay-TV and prepaid operators."""
