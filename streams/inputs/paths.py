"""Which files the paths of a command stand for."""

from collections.abc import Iterator
from pathlib import Path

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs.forms.opening import STANDARD_INPUT
from ebbwatch.streams.settings.inputs import Frame, Input

_NOT_DATA_STARTS = (".", "_", "~$", "readme", "license")
_NOT_DATA_SUFFIXES = (".md", ".pdf", ".html", ".log", ".crc", ".md5", ".sha256", ".toml", ".ini", ".db")


def files_in(paths: list[Input]) -> list[Input]:
    """Folders give their files in order of name, at any depth. A file that is given twice is read once."""
    files: dict[Input, Input] = {}
    for path in paths:
        if isinstance(path, Frame):
            files[path] = path
            continue
        found = list(_walk(path, set())) if path != STANDARD_INPUT and path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: the folder holds no data files.")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    for path in entries:
        if path.name.lower().startswith(_NOT_DATA_STARTS) or path.suffix.lower() in _NOT_DATA_SUFFIXES:
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield from _walk(path, {*above, folder.resolve()})
