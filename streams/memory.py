"""Decides when memory is taken from the system and handed back. Taking it costs a page fault for every 4 KiB."""

import asyncio
import ctypes
import math
import os
import platform
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from mmap import PAGESIZE
from pathlib import Path

import numpy as np
import pyarrow as pa

_EVERY_SECONDS = 0.5
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_POPULATE_WRITE = 23
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_buffers() -> None:
    """For a process that frees and takes some megabytes with every chunk or fetch."""
    if _GLIBC:
        _GLIBC.mallopt(_ARENA_MAX, 1)  # else each thread keeps a heap of its own, which `trim_memory` cannot shrink
        _GLIBC.mallopt(_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 256 << 20)


def page_in(array: np.ndarray) -> None:
    """Take the page faults of a first write, and write nothing. Another thread may use the array meanwhile."""
    if _GLIBC:
        start = array.ctypes.data // PAGESIZE * PAGESIZE
        _GLIBC.madvise(ctypes.c_void_p(start), ctypes.c_size_t(array.nbytes), _POPULATE_WRITE)


def scratch(*shape: int) -> np.ndarray:
    """Unset 64-bit integers. From 4 MiB on, numpy would ask for huge pages, and hold up all threads for `page_in`."""
    return np.frombuffer(pa.allocate_buffer(8 * math.prod(shape), pa.system_memory_pool()), np.int64).reshape(shape)


def write_large(path: Path, pieces: Iterable[np.ndarray]) -> None:
    """Frees the file's cached pages as they reach the disk, so that later pieces reuse them.

    A second thread does that, and is left behind by a slow disk, so the writing never waits for it.
    """
    with path.open("wb") as file, ThreadPoolExecutor(1) as freeing:
        for piece in pieces:
            file.write(piece.data)
            if hasattr(os, "posix_fadvise"):
                freeing.submit(os.posix_fadvise, file.fileno(), 0, file.tell(), os.POSIX_FADV_DONTNEED)
        freeing.shutdown(cancel_futures=True)


def trim_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


async def keep_memory_trim() -> None:
    """glibc would keep a backlog's buffers for the life of a worker."""
    while True:
        busy_before = time.process_time()
        await asyncio.sleep(_EVERY_SECONDS)
        if time.process_time() - busy_before < _EVERY_SECONDS / 4:  # a busy worker would want it back at once
            trim_memory()
