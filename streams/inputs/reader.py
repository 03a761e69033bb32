"""A service's files as one stream of chunks."""

import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.accounts_file import AccountsFile
from ebbwatch.streams.inputs.ahead import ahead
from ebbwatch.streams.inputs.catalogue import Catalogue, read_catalogue
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.derived_ids import DerivedIds
from ebbwatch.streams.inputs.event_file import Context, EventFile
from ebbwatch.streams.inputs.file_sources import FileSources
from ebbwatch.streams.inputs.layout import ACCOUNTS
from ebbwatch.streams.inputs.questions.kinds import OwnKinds, OwnStatuses, TopUps
from ebbwatch.streams.inputs.questions.lines import OrderTotals, SharedIds
from ebbwatch.streams.inputs.questions.spellings import CurrencySigns, SlashedGenres, SplitPeople
from ebbwatch.streams.inputs.questions.unread import UnreadColumns
from ebbwatch.streams.inputs.questions.watch import Watch
from ebbwatch.streams.inputs.rejects import FileCounts, RejectedFile
from ebbwatch.streams.inputs.rendering import RenderedEvents, render
from ebbwatch.streams.inputs.totals_file import TotalsFile
from ebbwatch.streams.settings.inputs import InputOptions

_FILES_SAMPLED = 20


class EventReader:
    """Can be read any number of times. The counts, the `watches` and `rejected.csv` take each row once.

    The watches ask in their order, once all the files have been read.
    """

    def __init__(
        self, files: list[EventFile], watches: list[Watch], repeats: str | None, rejected: RejectedFile
    ) -> None:
        self._files, self._watches, self._repeats, self._rejected_file = files, watches, repeats, rejected
        self._counts = [FileCounts() for _ in files]
        self.layouts = [file.layout for file in files]
        self.size = sum(layout.table.size for layout in self.layouts)
        """What a chunk's `position` reaches."""

    @property
    def rows(self) -> int:
        """All that were read: good, rejected and skipped."""
        return sum(counts.rows for counts in self._counts)

    @property
    def skipped(self) -> int:
        """The rows that a `where` left out."""
        return sum(counts.skipped for counts in self._counts)

    @property
    def rejected(self) -> Counter[str]:
        return sum((counts.rejected for counts in self._counts), Counter())

    @property
    def monthly(self) -> bool:
        """Whether any file holds monthly totals."""
        return any(layout.monthly for layout in self.layouts)

    @property
    def notes(self) -> list[str]:
        """How many rows were skipped, and which column was taken for what: one line for all the files that agree."""
        names = defaultdict(list)
        for layout in self.layouts:
            names[layout.note()].append(layout.table.name)
        others = {note: f" and {len(files) - 1} more" if len(files) > 1 else "" for note, files in names.items()}
        skipped = [f"Skipped by where: {self.skipped:,} of {self.rows:,} rows."] if self.skipped else []
        return [*skipped, *(f"{files[0]}{others[note]}: {note}" for note, files in names.items())]

    def chunks(self) -> Iterator[Chunk]:
        """Where no row can repeat another file's, those without an id keep none: it is faster, and counts the same."""
        may_repeat = len(self._files) > 1 and self._repeats != "parts"
        return ahead(self._read(DerivedIds(self._repeats) if may_repeat else None))

    def records(self) -> Iterator[RenderedEvents]:
        """The good rows for the input topic, every one with an id."""
        return ahead(render(chunk) for chunk in self._read(DerivedIds(self._repeats)) if len(chunk.lines))

    def sample(self) -> Iterator[Chunk]:
        """The first chunk of each of the first files. It raises the questions that those rows give cause for."""
        self._files, self._counts = self._files[:_FILES_SAMPLED], self._counts[:_FILES_SAMPLED]
        return self._read(DerivedIds("parts"), most_chunks=1)

    def _read(self, ids: DerivedIds | None, most_chunks: int | None = None) -> Iterator[Chunk]:
        before = 0
        for file, counts in zip(self._files, self._counts, strict=True):
            table = file.layout.table
            if ids:
                ids.begin(table.name)
            for chunk in islice(self._chunks_of(file, counts, skipped=() if ids else file.unneeded), most_chunks):
                if ids:
                    ids.fill(chunk)
                chunk.position += before
                yield chunk
            if failure := counts.failure(file.layout):
                self._settle()
                raise failure
            before += table.size
        self._settle()
        if self.rows == self.rejected.total() + self.skipped:
            cause = "where leaves no row" if self.skipped else "has no rows of data under its header"
            raise InputError(f"{self.layouts[0].table.name}: {cause}.")

    def _chunks_of(self, file: EventFile, counts: FileCounts, skipped: tuple[str, ...]) -> Iterator[Chunk]:
        watched, rows = [header for watch in self._watches for header in watch.begin(file.layout)], 0
        for chunk in file.chunks(skipped, watched):
            rows += chunk.rows
            if rows > counts.rows:
                counts.add(chunk)
                self._rejected_file.append(chunk.rejects)
                for watch in self._watches:
                    watch.see(chunk)
            yield chunk.good()

    def _settle(self) -> None:
        for watch in self._watches:
            watch.settle()
        self._watches = []


class Readers(dict[Service, EventReader]):
    """One for each service that has files, and one for the files of account records."""

    accounts: EventReader | None = None

    def events(self, service: Service) -> Iterator[Events]:
        """All of a service's: its own, and then those of the accounts."""
        yield from (chunk.events for chunk in self[service].chunks()) if service in self else ()
        for chunk in self.accounts.chunks() if self.accounts else ():
            assert chunk.accounts
            yield chunk.accounts.of(service)[0]


@contextmanager
def open_inputs(
    options: InputOptions, timezone: str, rejected: Path | None = None, now: float | None = None
) -> Iterator[Readers]:
    """All the files' headers are checked before this yields.

    Rejects go to the file `rejected`. `now` stands in for the wall clock.
    """
    with tempfile.TemporaryDirectory(prefix="ebbwatch-") as scratch:
        sources = FileSources(options, timezone, Path(scratch))
        catalogue = Catalogue(read_catalogue(options.catalogue)) if options.catalogue else None
        context = Context(sources.names, catalogue, timezone, time.time() if now is None else now)
        files = defaultdict(list)
        for source, layout in sources.layouts():
            kind = AccountsFile if layout.service == ACCOUNTS else TotalsFile if layout.monthly else EventFile
            files[layout.service].append(kind(layout, source.options, context))
        yield _readers(files, options, RejectedFile(rejected))


def _readers(files: dict[str, list[EventFile]], options: InputOptions, rejected: RejectedFile) -> Readers:
    readers, tables = Readers(), [file.layout.table for group in files.values() for file in group]
    people = {service: SplitPeople("ids" in options.model_fields_set) for service in Service if service in files}
    for service, split_people in people.items():
        top_ups = TopUps([file.layout for file in files[service]])
        watches = [OwnKinds(), UnreadColumns(tables), top_ups, OrderTotals(), SharedIds(), CurrencySigns()]
        readers[service] = EventReader(
            files[service], [*watches, SlashedGenres(), split_people], options.files, rejected
        )
    if ACCOUNTS in files:
        readers.accounts = EventReader(files[ACCOUNTS], [OwnStatuses(), *people.values()], "parts", rejected)
    return readers
