"""The base of every doubt that only a file's rows can raise."""

from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.layout import Layout


class Watch:
    """Follows all the files of one service. A file that gives no cause for the doubt costs it nothing."""

    def begin(self, layout: Layout) -> list[str]:
        """A file starts. Returns the headers of more columns to read, which `Chunk.column` then gives."""
        return []

    def see(self, chunk: Chunk) -> None:
        """Some rows of that file, the rejected ones among them."""

    def settle(self) -> None:
        """Raises a `Question` if what was seen leaves the doubt open."""
