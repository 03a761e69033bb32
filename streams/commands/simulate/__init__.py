"""Writes a simulated operator to files, or feeds it to a namespace."""
