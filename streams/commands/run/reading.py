"""The main job's first half: read each service's files into a shard, and find its as-of day."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ebbwatch.models.calendar import LAST_DAY, last_closed_month
from ebbwatch.models.clock.holes import Hole, find_holes, flows_by_kind
from ebbwatch.models.clock.outages import Outage, find_outages
from ebbwatch.models.clock.regulars import Months, first_month, regulars_of
from ebbwatch.models.clock.strays import last_real_day
from ebbwatch.models.compiled import kernel
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Kind, Service
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.commands.progress_bar import progress_bar
from ebbwatch.streams.inputs import EventReader, Readers, open_inputs
from ebbwatch.streams.memory import page_in
from ebbwatch.streams.settings import Settings

_CHUNKS_PAGED = 8


@dataclass(frozen=True)
class ServiceInput:
    """The shard holds the events through `as_of`, and has not been closed."""

    shard: Shard
    as_of: int
    reader: EventReader
    counts: np.ndarray  # of good events, by kind and day
    strays: dict[int, int]  # events by day
    account_notes: tuple[str, ...] = ()

    @property
    def later(self) -> int:
        """Events after the as-of day, strays included."""
        return int(self.counts[:, self.as_of + 1 :].sum())

    @property
    def holes(self) -> list[Hole]:
        flows = {f"the {name} feed": flow for name, flow in flows_by_kind(self.counts, self.counts).items()}
        return [] if self.reader.monthly else find_holes(flows, -1, self.as_of)

    @property
    def outages(self) -> list[Outage]:
        start = first_month(self.counts.sum(axis=0))
        months = Months(start + 1, last_closed_month(self.as_of), start)
        return find_outages(regulars_of(self.shard, months), months) if months.first <= months.last else []


def read_shards(settings: Settings, as_of: int | None, rejected: Path | None = None) -> dict[Service, ServiceInput]:
    """One for each service that has files. Rejected rows go to the file `rejected`."""
    if not settings.inputs:
        raise InputError("there is nothing to read. Give --rentals FILE, --usage FILE or both.")
    with open_inputs(settings, settings.timezone, rejected) as readers:
        if not readers:
            raise InputError("accounts alone give no results. Give --rentals FILE or --usage FILE too.")
        taken = {service: _take_in(Shard(service, settings.rules), readers[service], as_of) for service in readers}
        return {service: _with_accounts(each, readers) for service, each in taken.items()}


def _with_accounts(taken: ServiceInput, readers: Readers) -> ServiceInput:
    """They come last, since they play no part in finding the as-of day."""
    later = 0
    for chunk in readers.accounts.chunks() if readers.accounts else ():
        assert chunk.accounts
        events, rows = chunk.accounts.of(taken.shard.service)
        is_due = events.records["day"] <= taken.as_of
        later += len(np.unique(rows[~is_due]))
        taken.shard.fill(events.take(np.flatnonzero(is_due)))
    taken.shard.log.drop_index()
    if not (reader := readers.accounts):
        return taken
    counts = f"{reader.rows:,} rows read, {reader.rejected.total():,} rejected, {later:,} after the as-of day"
    return replace(taken, account_notes=(*reader.notes, f"Accounts: {counts}."))


def _take_in(shard: Shard, reader: EventReader, as_of: int | None) -> ServiceInput:
    """Only the whole input shows that a date is a stray, so an input with strays is read twice."""
    counts = _fold(shard, reader, LAST_DAY if as_of is None else as_of)
    if as_of is not None:
        return ServiceInput(shard, as_of, reader, counts, {})
    by_day = counts.sum(axis=0)
    last = last_real_day(by_day)
    if last < 0:
        raise InputError(f"the {shard.service} files hold no events, so they set no as-of day. Give --as-of DAY.")
    strays = {day: int(by_day[day]) for day in np.flatnonzero(by_day).tolist() if day > last}
    if strays:
        shard = Shard(shard.service, shard.rules)
        _fold(shard, reader, last)
    return ServiceInput(shard, last, reader, counts, strays)


def _fold(shard: Shard, reader: EventReader, last_day: int) -> np.ndarray:
    counts = np.zeros((len(Kind), LAST_DAY + 1), np.int64)
    with progress_bar(f"Reading {shard.service}", reader.size) as reached, ThreadPoolExecutor(1) as pager:
        for chunk in reader.chunks():
            events = chunk.events
            if _count(events.records, last_day, counts):
                events = events.take(np.flatnonzero(events.records["day"] <= last_day))
            is_first = not len(shard)
            shard.fill(events)
            if is_first:
                shard.expect(1.1 * reader.size / max(chunk.position, 1))
            # A first write to memory costs as much as the fold, so the other core makes it ahead of time.
            pager.submit(page_in, shard.log.entries[shard.log.count :][: _CHUNKS_PAGED * len(events)])
            reached(chunk.position)
    return counts


@kernel
def _count(records: np.ndarray, last_day: int, counts: np.ndarray) -> int:
    """Add the events to `counts`, by kind and day. Returns how many are after `last_day`."""
    later = 0
    for at in range(len(records)):
        counts[records[at].kind, records[at].day] += 1
        later += records[at].day > last_day
    return later
