"""The one reader of users' files.

`forms` cuts a file into cells, `file_sources` applies its source's mapping and finds each field's
column, `spelling` makes the cells plain, and the record rules that the topics obey do the rest.
`questions` stops a file whose meaning is open. A service's events come from `open_inputs`, and any
other table from `read_table`.
"""

from ebbwatch.streams.inputs.any_table import read_table
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.reader import EventReader, Readers, open_inputs
from ebbwatch.streams.inputs.rendering import RenderedEvents
from ebbwatch.streams.settings.inputs import Frame

__all__ = ["Chunk", "EventReader", "Frame", "Readers", "RenderedEvents", "open_inputs", "read_table"]
