"""What `inspect` does: reads a sample as `run` and `load` would, and says how. It changes nothing."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import INPUT_NAMES, Kind, Service
from ebbwatch.models.printable import printable
from ebbwatch.streams.inputs import Chunk, EventReader, open_inputs
from ebbwatch.streams.inputs.forms.opening import open_table, stored_at
from ebbwatch.streams.inputs.headers import words_in
from ebbwatch.streams.inputs.layout import ACCOUNTS, PARTS, Layout
from ebbwatch.streams.inputs.names import Names
from ebbwatch.streams.inputs.paths import files_in, identity
from ebbwatch.streams.inputs.questions.question import Answer, Question
from ebbwatch.streams.inputs.rendering import render
from ebbwatch.streams.inputs.source_block import source_blocks
from ebbwatch.streams.inputs.spelling.cells import listed, shown
from ebbwatch.streams.settings.inputs import InputOptions

EVENTS_SHOWN = 3
MOST_QUESTIONS = 12
_OPTIONS: dict[str, str] = {**{str(service): name for service, name in INPUT_NAMES.items()}, ACCOUNTS: ACCOUNTS}
_OF_USAGE = re.compile(
    r"\b(?:msisdn|imsi|kind|call\w*|sms|duration|billsec|minutes|bytes|volume|direction|recharges?|top ?ups?|cdrs?"
    r"|usage|answered|voice|moc)\b"
)
_OF_ACCOUNTS = re.compile(r"\b(?:accounts|previous id|terminated|activated)\b")
_OF_RENTALS = re.compile(r"\b(?:genres?|rentals?|movie|film|content|title|sku|invoice|order|price)\b")


@dataclass
class InspectedRows:
    reader: EventReader
    kinds: Counter[tuple[Kind, bool]] = field(default_factory=Counter)  # by kind, and whether the events count
    events: list[str] = field(default_factory=list)
    rejects: dict[str, int] = field(default_factory=dict)  # the first line of each cause
    failure: InputError | None = None
    counts_repeats: bool = False

    def forget_derived_ids(self) -> None:
        """A file's row without an id is given one, but a topic's record is not."""
        layout = self.reader.layouts[0]
        self.counts_repeats = layout.service != ACCOUNTS and not layout.has("event_id")
        if self.counts_repeats:
            self.events = [re.sub(r',"event_id":"\d+"', "", event) for event in self.events]

    def add(self, chunk: Chunk) -> None:
        counts = np.bincount(
            2 * chunk.events.records["kind"].astype(np.int64) + (True if chunk.accounts else chunk.counted())
        )
        self.kinds.update(
            {(Kind(code // 2), bool(code % 2)): int(counts[code]) for code in np.flatnonzero(counts).tolist()}
        )
        if len(self.events) < EVENTS_SHOWN and len(chunk.events):
            self.events += render(chunk).values.take(slice(EVENTS_SHOWN - len(self.events))).to_list()
        for cause, line in chunk.rejects.select("cause", "line").iter_rows() if chunk.rejects is not None else ():
            self.rejects.setdefault(cause, line)


def inspect_file(
    path: Path, service: str | None, options: InputOptions, timezone: str, topic: str | None = None
) -> str:
    """The report. With `topic`, the file holds a sample of that topic's records."""
    with tempfile.TemporaryDirectory(prefix="ebbwatch-") as scratch:
        stored = path if path.is_dir() else stored_at(path, Path(scratch)).path  # a pipe can be read only once
        own = [source for source in options.source if identity(path) in map(identity, source.files)]
        inputs: dict[str, object] = {"rentals": [], "usage": [], "accounts": [], "source": own[:1]}
        if not own:
            name = topic or path.name
            inputs[_OPTIONS[service or _likely_service(name, stored, options, Path(scratch))]] = [stored]
        sample, options, questions = _answered(options.model_copy(update=inputs), timezone)
        if topic:
            sample.forget_derived_ids()
        lines = [line.replace(str(stored), topic or str(path)) for line in _report(sample, questions)]
    report = "\n".join(map(printable, lines))
    if own:
        return f"{report}\n\nIt was read as the source {own[0].name}."
    origin = {"topic": topic} if topic else {"files": str(path)}
    block = source_blocks(topic or path.name.split(".")[0] or "input", origin, sample.reader.layouts, options)
    return f"{report}\n\nTo start from, in ebbwatch.toml:\n\n{block}"


def _likely_service(name: str, path: Path, options: InputOptions, scratch: Path) -> str:
    if options.recharges:
        return Service.PREPAID
    first = max(files_in([path])[:5], key=lambda file: isinstance(file, Path) and file.stat().st_size)
    table = open_table(first, options, Names(options, []).score, scratch)
    cells = (cell for header in table.headers[:40] for cell in table.sampled(header)[:1])
    words = " ".join(word for text in (name, *table.headers, *cells) for word in words_in(text))
    if _OF_ACCOUNTS.search(words):
        return ACCOUNTS
    return Service.PREPAID if len(_OF_USAGE.findall(words)) > len(_OF_RENTALS.findall(words)) else Service.VOD


def _answered(options: InputOptions, timezone: str) -> tuple[InspectedRows, InputOptions, list[Question]]:
    """Each question gets its likeliest answer, so that the report can go on to the next."""
    questions: list[Question] = []
    while True:
        try:
            return _sampled(options, timezone), options, questions
        except Question as question:
            if len(questions) == MOST_QUESTIONS or str(question) in map(str, questions):
                raise
            questions.append(question)
            options = with_answer(options, question.answers[0])


def with_answer(options: InputOptions, answer: Answer) -> InputOptions:
    """As if the answer had been added to the command line."""
    for option, value in answer.options:
        name = option.removeprefix("no-").replace("-", "_")
        old, new = getattr(options, name), Path(value) if name == "recharges" else value or False
        options = options.model_copy(update={name: [*old, new] if isinstance(old, list) else new})
    return options


def _sampled(options: InputOptions, timezone: str) -> InspectedRows:
    with open_inputs(options, timezone) as readers:
        reader = readers.accounts or next(iter(readers.values()))
        sample = InspectedRows(reader)
        try:
            for chunk in reader.sample():
                sample.add(chunk)
        except InputError as error:
            if isinstance(error, Question) or not reader.rows:
                raise
            sample.failure = error
    return sample


def _report(sample: InspectedRows, questions: list[Question]) -> Iterator[str]:
    reader, service = sample.reader, sample.reader.layouts[0].service
    yield f"Read as {_OPTIONS[service]}: --service {service}."
    if questions:
        yield from ["", "Open questions. Below, each has its first answer: check that it is right."]
        yield from (f"  {question}" for question in questions)
    for layout in {layout.note(): layout for layout in reversed(reader.layouts)}.values():
        yield from ["", *_columns(layout)]
    if sample.counts_repeats:
        yield "  No event_id is read, so a record that is sent twice counts twice. Set it if a column holds one."
    rejected = reader.rejected
    yield ""
    yield f"Rows in the sample: {reader.rows:,} read, {reader.skipped:,} skipped, {rejected.total():,} rejected"
    for cause, count in rejected.most_common():
        yield f"  {count:>7,}  {cause} (first on line {sample.rejects[cause]})"
    if sample.failure:
        yield f"  The command would stop: {sample.failure}"
    yield from ["", "Events by kind"] if sample.kinds else []
    for (kind, counts), count in sorted(sample.kinds.items()):
        yield f"  {count:>7,}  {kind.name.lower()}{'' if counts else ', neither usage nor a purchase'}"
    yield from ["", "First events", *(f"  {event}" for event in sample.events)] if sample.events else []


def _columns(layout: Layout) -> Iterator[str]:
    yield f"Columns of {layout.table.name}{' (monthly totals)' * layout.monthly}{' (top-ups)' * layout.recharges}"
    for name, header in layout.columns.items():
        if layout.has(name):
            source = "computed" if header in layout.table.computed else shown(header)
            yield f"  {PARTS.get(name, name):<22} {source}"
    yield f"  {'not read':<22} {listed(layout.left)}"
