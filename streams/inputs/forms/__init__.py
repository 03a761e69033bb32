"""Each form of file, read as a table of cells. Nothing here knows what a column means."""
