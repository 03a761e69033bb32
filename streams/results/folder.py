"""A results folder that changes only when a command succeeds, however many commands write to it at once."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ebbwatch.models.errors import InputError

_SCRATCH = ".ebbwatch-unfinished-"


@contextmanager
def results_folder(out: Path, names: Iterable[str]) -> Iterator[Path]:
    """Yield a staging folder, whose contents move into `out` if the block succeeds.

    `names` are all the files that the command may write. Those that it did not write this time
    are removed from `out`, so that none is stale. Nothing else there is touched.
    """
    with ExitStack() as cleanup:
        if not out.exists():
            cleanup.callback(_remove_if_empty, out)
        scratch = _scratch_in(out, cleanup)
        (scratch / "new").mkdir()
        yield scratch / "new"
        with _locked(out):
            _swap(out, scratch, names)
            _remove_abandoned(out)


def _scratch_in(out: Path, cleanup: ExitStack) -> Path:
    """The scratch folder stays locked while its command lives, which tells other commands to leave it."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with _locked(out):
            scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=out))
            cleanup.enter_context(_locked(scratch))
    except OSError as error:
        cause = "it is a file" if out.is_file() else error.strerror
        raise InputError(f"cannot write results to {out}: {cause}. Give --out a folder.") from None
    cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
    return scratch


@contextmanager
def _locked(folder: Path, flags: int = 0) -> Iterator[None]:
    """The system releases the lock if the process dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(descriptor)


def _remove_abandoned(out: Path) -> None:
    """Remove the scratch folders of commands that were killed."""
    for scratch in out.glob(f"{_SCRATCH}*"):
        with suppress(OSError), _locked(scratch, fcntl.LOCK_NB):
            shutil.rmtree(scratch)


def _remove_if_empty(out: Path) -> None:
    with suppress(OSError):
        out.rmdir()


def _swap(out: Path, scratch: Path, names: Iterable[str]) -> None:
    """Set the earlier results aside and move the new ones in. Every move is undone if one fails."""
    written = sorted(path.name for path in (scratch / "new").iterdir())
    (scratch / "old").mkdir()
    moves = [(out / name, scratch / "old" / name) for name in {*names, *written} if (out / name).exists()]
    moves += [(scratch / "new" / name, out / name) for name in written]
    with ExitStack() as undo:
        for source, target in moves:
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()
