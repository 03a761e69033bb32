"""Which files the paths of a command stand for."""

from collections.abc import Iterator
from pathlib import Path

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs.forms.opening import STANDARD_INPUT
from ebbwatch.streams.settings.inputs import Input

_NOT_DATA_STARTS = (".", "_", "~$", "readme", "license")
_NOT_DATA_SUFFIXES = (".md", ".pdf", ".html", ".log", ".crc", ".md5", ".sha256", ".toml", ".ini", ".db")
_TABLE_FORMATS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def files_in(paths: list[Input]) -> list[Input]:
    """Folders give their files in order of name, at any depth. A file that is given twice is read once."""
    files: dict[Input, Input] = {}
    for path in paths:
        is_folder = isinstance(path, Path) and path != STANDARD_INPUT and path.is_dir()
        found = list(_walk(path, set())) if isinstance(path, Path) and is_folder else [path]
        if not found:
            raise InputError(f"{path}: the folder holds no data files.")
        for file in found:
            files.setdefault(identity(file), file)
    return list(files.values())


def identity(path: Input) -> Input:
    """The same for every path to one file."""
    return path.resolve() if isinstance(path, Path) else path


def _walk(folder: Path, above: set[Path]) -> Iterator[Input]:
    for mark, name in _TABLE_FORMATS.items():
        if any(folder.glob(mark)):
            raise InputError(
                f"{folder}: is a table in the {name} format, whose folder also keeps removed rows. "
                "Export the table to plain Parquet or CSV."
            )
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
