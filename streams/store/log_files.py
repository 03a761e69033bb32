"""Keeps shards' logs in mapped files, so that the system can page out the events that nobody reads.

The files are a cache of the changelog. They have no names, so nothing else can open or delete them, and they go
when the shard is dropped, when its log is written anew after an erasure, or when the process dies.
"""

import mmap
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import IO
from weakref import finalize

import numpy as np

from ebbwatch.models.arrays import Allocator
from ebbwatch.models.errors import EbbwatchError

_LEAST_STEP_BYTES = 256 << 10


def log_files(folder: Path | None) -> Allocator:
    """By default in /var/tmp, since many systems keep /tmp in memory."""
    on_disk = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return partial(LogFile, folder or Path("/var/tmp" if on_disk else tempfile.gettempdir()))


class LogFile:
    def __init__(self, folder: Path, dtype: np.dtype) -> None:
        self._folder, self._array = folder, np.zeros(0, dtype)
        self._mapping = self._array
        self._file: IO[bytes] | None = None

    def grown(self, rows: int) -> np.ndarray:
        if rows > len(self._array):
            dtype = self._array.dtype
            rows += max(rows // 16, _LEAST_STEP_BYTES // dtype.itemsize)
            try:
                self._extend(rows)
            except OSError as error:
                raise EbbwatchError(
                    f"cannot keep {rows * dtype.itemsize / 1e6:,.1f} MB of a shard's events in {self._folder}: "
                    f"{error.strerror}. Free some space, or give --data-dir a folder on a larger disk. "
                    "Nothing is lost: the state is in Kafka."
                ) from None
        return self._array

    def _extend(self, rows: int) -> None:
        """The file is far longer than the part that has disk space, since a new mapping costs a fault for each page."""
        dtype = self._array.dtype
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            finalize(self, self._file.close)
        if hasattr(os, "posix_fallocate"):  # else a full disk would kill the process at some later write
            os.posix_fallocate(self._file.fileno(), self._array.nbytes, rows * dtype.itemsize - self._array.nbytes)
        if rows > len(self._mapping):
            self._file.truncate(16 * rows * dtype.itemsize)
            self._mapping = np.frombuffer(mmap.mmap(self._file.fileno(), 0), dtype)
        self._array = self._mapping[:rows]
