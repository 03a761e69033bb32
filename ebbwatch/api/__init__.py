"""The public API: pandas and keywords on the outside, the commands' own functions on the inside."""
