"""A progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str, size: int) -> Iterator[Callable[[int], None]]:
    """Only a terminal gets a bar."""
    if not sys.stderr.isatty():
        yield lambda position: None
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=size)
        yield lambda position: bar.update(task, completed=position)
