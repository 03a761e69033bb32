"""The exact part of the product: one shard's subscribers, their LRFMP and their churn alerts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.arrays import grown
from ebbwatch.models.calendar import LAST_DAY, last_closed_month
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.numbering import Numbering
from ebbwatch.models.events.text import Text
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.alerts import NO_ALERTS, Announcer, on_rows
from ebbwatch.models.state.churn import NO_DAY, Status, alerts_of, standing
from ebbwatch.models.state.fold import ROW_OF_BIT, fold
from ebbwatch.models.state.genre_lists import GenreLists
from ebbwatch.models.state.history import MONTH_WORDS, History, Rented
from ebbwatch.models.state.log import LOGGED, Log
from ebbwatch.models.state.lrfmp import FEATURES, SUMS, lrfmp_from, sums_of, window_start
from ebbwatch.models.state.sealing import USAGE_ID_DAYS, monthly_totals, sealable, sealed_months

STATUS_NAMES = pl.Series([status.name.lower() for status in Status])
_BLOCK_ROWS = 1 << 15
MOST_EXPECTED = 100_000_000


class Added(NamedTuple):
    rows: np.ndarray  # the subscriber of each event
    alerts: np.ndarray  # `ALERT` records


class Shard:
    """Columns indexed by a subscriber's row. The state is a function of the set of events, so a late
    event takes the same path as any other, and each step returns how the alerts that hold have changed."""

    keeps_usage = True

    def __init__(self, service: Service, rules: Rules) -> None:
        self.service, self.rules = service, rules
        self.as_of = NO_DAY
        self.duplicates = 0  # repeats of an id, and usage that came after its month was sealed
        self.subscribers = Numbering()
        self.announcer = Announcer()
        self._genre_lists = GenreLists()
        self.log = Log()
        self._sums = np.zeros(0, SUMS)
        self._months = np.zeros((0, MONTH_WORDS), np.uint64)
        self._sealed = np.zeros(0, np.uint64)
        self._arrivals: list[list[int]] = []  # each day on which events arrived, and the log's length before

    def __len__(self) -> int:
        return len(self.subscribers)

    @property
    def months(self) -> np.ndarray:
        return self._months[: len(self)]

    @property
    def kept_events(self) -> int:
        return self.log.count

    @property
    def nbytes(self) -> int:
        """About the size of a snapshot."""
        return self.log.kept.nbytes + self._sums[: len(self)].nbytes + self.months.nbytes

    def add(self, events: Events, arrival_day: int) -> Added:
        rows, log = self.subscribers.number(events.subscribers), self.log
        log.reserve(len(events), len(self))
        self._sums, self._months = grown(self._sums, len(self)), grown(self._months, len(self))
        if not self._arrivals or arrival_day > self._arrivals[-1][0]:
            self._arrivals.append([arrival_day, log.count])
        before, new_bits = log.count, np.empty(len(events), np.int64)
        log.count, marked = fold(
            *(events.records, rows, self._genre_lists.number(events.genre_lists)),
            *(log.entries, log.count, log.chains, log.slots, log.place_mask),
            *(self._sums, self._window_start, self._months.reshape(-1), self._sealed, self.keeps_usage, new_bits),
        )
        self.duplicates += len(events) - (log.count - before)
        return Added(rows, self._alerts_after(new_bits[:marked]))

    def expect(self, times: float) -> None:
        """Make room for so many times the events so far. Growing step by step would copy and index them often."""
        self.log.reserve(min(int(times * self.log.count), MOST_EXPECTED), len(self))

    def complete(self) -> None:
        """No more events will come. A lean shard's counts are final only after this."""

    def _alerts_after(self, new_bits: np.ndarray) -> np.ndarray:
        if self.as_of == NO_DAY or len(new_bits) == 0:
            return NO_ALERTS
        rows, places = np.unique(new_bits >> ROW_OF_BIT, return_inverse=True)
        months = self._months[rows]
        after = alerts_of(months, self.rules, self.as_of)
        bits = new_bits & (1 << ROW_OF_BIT) - 1
        np.bitwise_xor.at(months, (places, bits >> 6), np.uint64(1) << (bits & 63).astype(np.uint64))
        before = alerts_of(months, self.rules, self.as_of)
        return self.announcer.difference(on_rows(before, rows), on_rows(after, rows))

    def close(self, day: int) -> np.ndarray:
        """Take `day` as complete. An earlier day than the as-of day changes nothing."""
        before, self.as_of = self.as_of, max(self.as_of, day)
        if self.rules.window_days:
            sums = self._sums[: len(self)]
            sums["stale"] |= (sums["first"] < self._window_start) & (sums["purchases"] > 0)
        if last_closed_month(self.as_of) == last_closed_month(before):
            return NO_ALERTS
        return self.announcer.difference(*(alerts_of(self.months, self.rules, at) for at in (before, self.as_of)))

    @property
    def _window_start(self) -> int:
        return window_start(self.as_of, self.rules.window_days)

    def blocks(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Rows, few enough at a time that their histories stay small."""
        rows = self._or_all(rows)
        return (rows[first : first + _BLOCK_ROWS] for first in range(0, len(rows), _BLOCK_ROWS))

    def history(self, rows: np.ndarray | None = None) -> History:
        rows = self._or_all(rows)
        return History(self.service, *self.log.read(rows), self._months[rows], self._genre_lists.names)

    def rented(self, rows: np.ndarray | None = None) -> Rented:
        """Each rental's subscriber, as a place in `rows`, and its genres."""
        if rows is None:
            entries = self.log.kept
            return Rented(entries["row"], entries["detail"], self._genre_lists.names)
        history = self.history(rows)
        return Rented(history.owners(), history.entries["genres"], history.genre_lists)

    def lrfmp(self, rows: np.ndarray | None = None) -> np.ndarray:
        rows = self._or_all(rows)
        for block in self.blocks(rows[self._sums["stale"][rows]]):
            self._sums[block] = sums_of(self.history(block), self._window_start, LAST_DAY)
        return lrfmp_from(self._sums.take(rows), self.as_of)

    def latest_days(self, rows: np.ndarray) -> np.ndarray:
        """The as-of day, or the day of the subscriber's last purchase where that is later."""
        return np.maximum(self._sums["last"][rows].astype(np.int32), self.as_of)

    def standing(self, rows: np.ndarray | None = None) -> np.ndarray:
        return standing(self.months if rows is None else self._months[rows], self.rules, self.as_of)

    def alerts(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The alerts that hold now. `rows` must be in rising order."""
        rows = self._or_all(rows)
        return self.announcer.describe(on_rows(alerts_of(self._months[rows], self.rules, self.as_of), rows))

    def ids(self, rows: np.ndarray | None = None) -> pl.Series:
        names = self.subscribers.strings
        return (names if rows is None else names.take(rows)).to_series("subscriber_id")

    def profiles(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        values, standings = self.lrfmp(rows), self.standing(rows)
        frame = pl.DataFrame(
            [
                self.ids(rows),
                *(pl.Series(*named, nan_to_null=True) for named in zip(FEATURES, values.T, strict=True)),
            ]
        )
        return frame.select(
            pl.repeat(self.service.value, len(frame)).alias("service"),
            "subscriber_id",
            pl.col("length", "recency", "frequency").cast(pl.Int64),
            "monetary",
            "periodicity",
            zero_months=standings["zero_months"],
            beta=standings["beta"],
            status=STATUS_NAMES.gather(standings["status"]),
        )

    def _or_all(self, rows: np.ndarray | None) -> np.ndarray:
        return np.arange(len(self)) if rows is None else rows

    def seal(self, today: int) -> bool:
        """Drop the usage ids that are old enough. Returns whether there were any."""
        recent = [arrival for arrival in self._arrivals if arrival[0] >= today - USAGE_ID_DAYS]
        if self.service is Service.VOD or len(recent) == len(self._arrivals):
            return False
        entries = self.log.kept
        rolled = sealable(entries, recent[0][1] if recent else len(entries), last_closed_month(self.as_of))
        if rolled.any():
            self._rewrite_log(~rolled, monthly_totals(entries.compress(rolled)))
        return bool(rolled.any())

    def erase(self, rows: np.ndarray) -> np.ndarray:
        """Remove subscribers. Later rows move up; returns which of the old rows stay."""
        stays = np.ones(len(self), bool)
        stays[rows] = False
        new_rows = np.where(stays, np.cumsum(stays) - 1, -1)
        self._sums, self._months = self._sums[: len(self)].compress(stays), self.months[stays]
        names, self.subscribers = self.subscribers.strings.take(stays), Numbering()
        self.subscribers.number(names)
        self.announcer.renumber(new_rows)
        entries = self.log.kept
        kept = stays[entries["row"]]
        entries["row"] = new_rows[entries["row"]]
        self._rewrite_log(kept, np.zeros(0, LOGGED))
        return stays

    def _rewrite_log(self, kept: np.ndarray, totals: np.ndarray) -> None:
        moved = np.concatenate([[0], np.cumsum(kept)]) + len(totals)
        self._arrivals = [[day, int(moved[place])] for day, place in self._arrivals]
        self._adopt_log(np.concatenate([totals, self.log.kept.compress(kept)]))

    def _adopt_log(self, entries: np.ndarray) -> None:
        self.log, self._sealed = Log(entries, len(self)), sealed_months(entries)

    def snapshot(self) -> tuple[dict[str, Any], list[np.ndarray]]:
        """A JSON-able header and arrays for `restore`. The arrays are views: store them before the next step."""
        meta = {"as_of": self.as_of, "duplicates": self.duplicates, "arrivals": self._arrivals}
        names = self.subscribers.strings
        arrays = [
            names.joined(),
            names.sizes().astype("<u2"),
            self.log.kept,
            self._sums[: len(self)],
            self.months,
        ]
        return meta | {"genres": self._genre_lists.names}, [*arrays, self.announcer.retracted]

    @staticmethod
    def restore(service: Service, rules: Rules, meta: dict[str, Any], arrays: list[np.ndarray]) -> "Shard":
        names, sizes, entries, sums, months, retracted = (
            np.array(array).reshape(-1).view(np.uint8) for array in arrays
        )
        shard = Shard(service, rules)
        shard.as_of, shard.duplicates = meta["as_of"], meta["duplicates"]
        shard._arrivals = [list(arrival) for arrival in meta["arrivals"]]
        shard._genre_lists = GenreLists(meta["genres"])
        shard.subscribers.number(Text.from_sizes(names, sizes.view("<u2")))
        shard.announcer = Announcer(retracted.view("<i8"))
        shard._sums, shard._months = sums.view(SUMS), months.view("<u8").reshape(-1, MONTH_WORDS)
        shard._adopt_log(entries.view(LOGGED))
        return shard
