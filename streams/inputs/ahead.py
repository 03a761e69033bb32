"""Lets a stage of reading run in a thread of its own."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

Item = TypeVar("Item")
_DEPTH = 3


def ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """The same items and errors in the same order. The next few are made while the caller works on this one."""
    with closing(item for item in items) as source, ThreadPoolExecutor(1, thread_name_prefix="reader") as thread:
        coming = deque(thread.submit(next, source, None) for _ in range(_DEPTH))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, source, None))
            yield item
