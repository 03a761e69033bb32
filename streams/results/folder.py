"""A results folder that changes only when a command succeeds."""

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
    is_new = not out.exists()
    scratch = _scratch_in(out)
    try:
        (scratch / "new").mkdir()
        yield scratch / "new"
        _swap(out, scratch, names)
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                out.rmdir()
        raise
    for leftover in out.glob(f"{_SCRATCH}*"):  # also those of runs that were killed
        shutil.rmtree(leftover, ignore_errors=True)


def _scratch_in(out: Path) -> Path:
    try:
        out.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=out))
    except OSError as error:
        cause = "it is a file" if out.is_file() else error.strerror
        raise InputError(f"cannot write results to {out}: {cause}. Give --out a folder.") from None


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
