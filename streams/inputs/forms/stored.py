"""The bytes of an input: decompressed as they are read, and kept on disk if they can be read only once."""

import bz2
import io
import lzma
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from isal import igzip, isal_zlib

from ebbwatch.models.errors import InputError

WINDOW_BYTES = 4 << 20
HEAD_BYTES = 2 << 20
_PADDING = 64  # a kernel may look this far past the last byte
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": lambda file: igzip.IGzipFile(fileobj=file),
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    b"\x04\x22\x4d\x18": lambda file: pa.CompressedInputStream(file, "lz4"),
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}


@dataclass(frozen=True)
class Stored:
    name: str  # as the user knows it
    path: Path

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    @contextmanager
    def open(self) -> Iterator[tuple[Any, IO[bytes]]]:
        """The content, and the file under it."""
        try:
            with self.path.open("rb") as file:
                start = file.peek(16)
                yield next((each(file) for mark, each in _DECOMPRESSORS.items() if start.startswith(mark)), file), file
        except (EOFError, OSError, lzma.LZMAError, isal_zlib.error) as error:  # type: ignore[misc]
            if cause := getattr(error, "strerror", None):
                raise InputError(f"cannot read {self.name}: {cause}") from None
            raise InputError(f"{self.name}: the compressed file is cut short or damaged. Copy it again.") from None

    def head(self, size: int = HEAD_BYTES) -> bytes:
        with self.open() as (content, _):
            return content.read(size)

    def unzipped(self, scratch: Path) -> "Stored":
        with self.open() as (content, file):
            return self if content is file else spool(self.name, content, scratch)

    def recoded(self, encoding: str, scratch: Path) -> "Stored":
        """A copy in UTF-8."""
        copy = Stored(self.name, new_path(scratch))
        with self.open() as (content, _), copy.path.open("w", encoding="utf-8", newline="") as target:
            try:
                shutil.copyfileobj(io.TextIOWrapper(content, encoding, newline=""), target)
            except UnicodeError:
                raise InputError(
                    f"{self.name}: is cut short, or is not text in {encoding}. Name its --encoding."
                ) from None
        return copy


def new_path(scratch: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch)) / "copy"


def spool(name: str, stream: IO[bytes], scratch: Path) -> Stored:
    path = new_path(scratch)
    with path.open("wb") as target:
        shutil.copyfileobj(stream, target)
    return Stored(name, path)


@dataclass
class Window:
    """A stretch of a file. Its reader sets `used`; the bytes after that begin the next window."""

    name: str
    buffer: bytearray
    size: int
    last: bool
    position: int
    used: int = 0

    @property
    def data(self) -> np.ndarray:
        return np.frombuffer(self.buffer, np.uint8)

    def whole_lines(self) -> int:
        """Where the last whole line ends. The file's last line is given a line end."""
        if self.last:
            self.buffer[self.size] = ord("\n")
            return self.size + 1
        end = 1 + self.buffer.rfind(b"\n", 0, self.size)
        # A carriage return at the very end may be half of a pair.
        return max(end, 1 + self.buffer.rfind(b"\r", end, self.size - 1))

    def require_utf8(self, end: int, first_line: int) -> None:
        if self.data[:end].max(initial=0) < 128:
            return
        try:
            str(memoryview(self.buffer)[:end], "utf-8")
        except UnicodeDecodeError as error:
            line = first_line + self.buffer.count(b"\n", 0, error.start)
            raise not_utf8(f"{self.name}, line {line}") from None


def not_utf8(place: str) -> InputError:
    return InputError(f"{place}: is not UTF-8 text. Name the file's encoding, as in --encoding cp1252.")


def windows(stored: Stored, skip: int) -> Iterator[Window]:
    """Each window has a buffer of its own, so that cells can stay spans of it."""
    with stored.open() as (content, file):
        content.read(skip)
        rest = memoryview(b"")
        while True:
            buffer = bytearray(WINDOW_BYTES + _PADDING)
            view = memoryview(buffer)
            view[: len(rest)] = rest
            size = len(rest) + content.readinto(view[len(rest) : WINDOW_BYTES])
            window = Window(stored.name, buffer, size, size < WINDOW_BYTES, file.tell())
            yield window
            if window.last and window.used >= size:
                return
            if not window.used:
                raise InputError(f"{stored.name}: has a row of more than {WINDOW_BYTES >> 20} MiB.")
            rest = view[window.used : size]
