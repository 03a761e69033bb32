"""How events and results are spelled as bytes."""
