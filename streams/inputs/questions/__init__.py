"""What the reader asks where a file's meaning is not certain.

Some doubts show in the headers, and `layout` raises those. The others show only in the rows: each has
a `Watch`, which sees every chunk as it is read and asks at the end.
"""
