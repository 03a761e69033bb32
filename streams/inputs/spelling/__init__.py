"""Turns the ways that people spell ids, dates and numbers into the one that the record rules read."""
