"""A service's files as one stream of chunks."""

import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.ahead import ahead
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.derived_ids import DerivedIds
from ebbwatch.streams.inputs.event_file import Context, EventFile
from ebbwatch.streams.inputs.forms.opening import STANDARD_INPUT, open_table
from ebbwatch.streams.inputs.forms.table import Table
from ebbwatch.streams.inputs.layout import CARRIED, Names, layout_of
from ebbwatch.streams.inputs.paths import files_in
from ebbwatch.streams.inputs.rejects import RejectedFile, Tally
from ebbwatch.streams.inputs.rendering import Records, render
from ebbwatch.streams.inputs.totals_file import TotalsFile
from ebbwatch.streams.settings.inputs import InputOptions


class Reader:
    """Can be read any number of times. The counts and `rejected.csv` take each row once."""

    def __init__(self, files: list[EventFile], repeats: str | None, rejected: RejectedFile) -> None:
        self._files, self._repeats, self._rejected_file = files, repeats, rejected
        self._tallies = [Tally() for _ in files]
        self.size = sum(file.table.size for file in files)
        """What a chunk's `position` reaches."""

    @property
    def rows(self) -> int:
        return sum(tally.rows for tally in self._tallies)

    @property
    def rejected(self) -> Counter[str]:
        return sum((tally.rejected for tally in self._tallies), Counter())

    @property
    def monthly(self) -> bool:
        """Whether any file holds monthly totals."""
        return any(file.layout.monthly for file in self._files)

    @property
    def notes(self) -> list[str]:
        """Which column was taken for what: one line for all the files that agree."""
        names = defaultdict(list)
        for file in self._files:
            names[file.layout.note(file.table.headers)].append(file.table.name)
        others = {note: f" and {len(files) - 1} more" if len(files) > 1 else "" for note, files in names.items()}
        return [f"{files[0]}{others[note]}: {note}" for note, files in names.items()]

    def chunks(self) -> Iterator[Chunk]:
        """Where no row can repeat another file's, those without an id keep none: it is faster, and counts the same."""
        may_repeat = len(self._files) > 1 and self._repeats != "parts"
        return ahead(self._read(DerivedIds(self._repeats) if may_repeat else None))

    def verify(self) -> None:
        """Read everything once, so that whatever would stop the command does so before any row is sent."""
        for _ in self.chunks():
            pass

    def records(self) -> Iterator[Records]:
        """The good rows for the input topic, every one with an id."""
        return ahead(render(chunk) for chunk in self._read(DerivedIds(self._repeats)) if len(chunk.events))

    def _read(self, ids: DerivedIds | None) -> Iterator[Chunk]:
        before = 0
        for file, tally in zip(self._files, self._tallies, strict=True):
            table, rows = file.table, 0
            if ids:
                ids.begin(table.name)
            for chunk in file.chunks(skipped=() if ids else CARRIED):
                rows += chunk.rows
                if rows > tally.rows:
                    tally.add(chunk.rows, chunk.rejects)
                    self._rejected_file.append(chunk.rejects)
                if ids:
                    ids.fill(chunk)
                chunk.position += before
                yield chunk
            tally.require_mostly_good(table.name)
            before += table.size
        if self.rows == self.rejected.total():
            raise InputError(f"{self._files[0].table.name}: has no rows of data under its header.")


def _file(table: Table, service: Service, context: Context) -> EventFile:
    layout = layout_of(table, service, context.names)
    return (TotalsFile if layout.monthly else EventFile)(table, layout, context)


@contextmanager
def open_inputs(
    options: InputOptions, timezone: str, rejected: Path | None = None, now: float | None = None
) -> Iterator[dict[Service, Reader]]:
    """A reader for each service that has files. All their headers are checked before this yields.

    Rejects go to the file `rejected`. `now` stands in for the wall clock.
    """
    paths = {Service.VOD: files_in(options.rentals), Service.PREPAID: files_in(options.usage)}
    if all(STANDARD_INPUT in files for files in paths.values()):
        raise InputError("standard input can hold rentals or usage, not both.")
    names = Names(options)
    context = Context(options, names, timezone, time.time() if now is None else now)
    with tempfile.TemporaryDirectory(prefix="ebbwatch-") as scratch:
        tables = {
            service: [open_table(path, options, names.score, Path(scratch)) for path in files]
            for service, files in paths.items()
            if files
        }
        names.require_used(tables)
        sink = RejectedFile(rejected)
        yield {
            service: Reader([_file(table, service, context) for table in group], options.files, sink)
            for service, group in tables.items()
        }
