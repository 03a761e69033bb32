"""One service's events, as a history in time order or as a live feed.

Chances to act come at an even rate, and each becomes an event with the subscriber's activity as its
probability (thinning). So the work follows the number of events, not subscribers times days.
"""

import math
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from itertools import count

import numpy as np
import polars as pl

from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation import rentals, usage
from ebbwatch.models.simulation.accounts import ATTRIBUTES, AccountSystem
from ebbwatch.models.simulation.corrections import with_corrections
from ebbwatch.models.simulation.population import Population
from ebbwatch.models.simulation.scenario import Scenario

CHUNK_ROWS = 1 << 17  # chances in a chunk; the subscribers' first events come on top
FIRST_NUMBER = 1_000_000

_SERVICES = {
    Service.VOD: (rentals.COHORTS, rentals.details),
    Service.PREPAID: (usage.COHORTS, usage.details),
}
_BY_HOUR = (4, 3, 2, 2, 2, 2, 3, 4, 5, 5, 5, 6, 6, 6, 6, 6, 7, 8, 10, 12, 14, 13, 10, 6)
_DONE_BY_HOUR = np.cumsum([0, *_BY_HOUR]) / sum(_BY_HOUR)


class _Draw(IntEnum):
    """Each has a random stream of its own, so that none shifts another."""

    LIVES, DEBUTS, PACE, HISTORY, LIVE, ACCOUNTS, CORRECTIONS = range(7)


class Feed:
    """Frames have the input fields as columns, with `time` a UTC datetime and `genres` a list."""

    def __init__(self, service: Service, scenario: Scenario) -> None:
        self.service, self.scenario = service, scenario
        cohorts, self._details = _SERVICES[service]
        self._people = Population(cohorts, scenario, self._random(_Draw.LIVES))
        self._accounts = AccountSystem(self._people, self._random(_Draw.ACCOUNTS)) if scenario.accounts else None
        self._start, self._end = scenario.first_day * SECONDS_A_DAY, (scenario.last_day + 1) * SECONDS_A_DAY

    def history(self, until: float | None = None) -> Iterator[pl.DataFrame]:
        """Chunks in time order, through the last day or up to the Unix time `until`, on either side of it."""
        stop = self._end if until is None else until
        random = self._random(_Draw.HISTORY)
        serial = 0
        for rows, times in self._acts(random):
            seconds = self._start + _clock_seconds(times)
            frame = self._frame(rows, seconds, np.arange(serial, serial + len(rows)), random)
            serial += len(rows)
            due = int((frame["time"].dt.epoch("s") < stop).sum())
            if due:
                yield frame.head(due)
            if due < len(frame):
                return

    def live(self, since: float, until: float, per_second: float) -> pl.DataFrame:
        """Evenly spaced events between two Unix times, by the same subscribers at their pace of then.

        Spans that adjoin share no event id and leave no gap, at any rate up to a million a second.
        """
        ticks = np.arange(math.ceil(since * per_second), math.ceil(until * per_second))
        random = self._random(_Draw.LIVE, int(since * 1e6))
        rows = self._people.candidates(4 * len(ticks) + 1024, random)
        now = np.full(len(rows), (since - self._start) / SECONDS_A_DAY)
        weights = self._people.activity(rows, now).astype(np.float64) + 1e-12
        rows = random.choice(rows, len(ticks), p=weights / weights.sum())
        microseconds = (ticks * (1e6 / per_second)).astype(np.int64)
        return self._frame(rows, microseconds // 1_000_000, microseconds, random)

    def accounts(self, since: float = 0, until: float | None = None) -> pl.DataFrame:
        """The account records between two Unix times, or through the last day. Each attribute is a column."""
        seconds = pl.col("time").dt.epoch("s")
        return self._account_records.filter(seconds >= since, seconds < (self._end if until is None else until))

    @cached_property
    def _account_records(self) -> pl.DataFrame:
        assert self._accounts, "the scenario has no accounts"
        records = self._accounts.records()
        return pl.DataFrame(
            {
                "subscriber_id": self._ids(records["number"]),
                "time": _times(self._start + records["day"].cast(pl.Int64).to_numpy() * SECONDS_A_DAY),
                "service": self.service.value,
                "status": records["status"],
                "previous_id": self._ids(records["previous"]),
                **{name: records[name] for name in ATTRIBUTES},
            }
        )

    def cohorts(self) -> pl.DataFrame:
        """The truth to hold a segmentation against: each `subscriber_id` and its `cohort`."""
        names = pl.Series([cohort.name for cohort in _SERVICES[self.service][0]])
        ids = self._ids(self._accounts.numbers if self._accounts else self._people.number)
        return pl.DataFrame({"subscriber_id": ids, "cohort": names.gather(self._people.cohort)})

    def _acts(self, random: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Who acts and when, span after span without end."""
        debut_rows, debut_times = self._people.debuts(self._random(_Draw.DEBUTS))
        chances_a_day = self._chances_a_day()
        span = min(CHUNK_ROWS / chances_a_day, self.scenario.days)
        for start in count(0.0, span):
            times = start + np.sort(random.random(round(span * chances_a_day))) * span
            rows = self._people.candidates(len(times), random)
            taken = np.flatnonzero(random.random(len(times)) < self._people.activity(rows, times))
            rows, times = rows[taken], times[taken]
            new = slice(*np.searchsorted(debut_times, [start, start + span]))
            places = np.searchsorted(times, debut_times[new])
            yield np.insert(rows, places, debut_rows[new]), np.insert(times, places, debut_times[new])

    def _chances_a_day(self) -> float:
        scenario = self.scenario
        if scenario.events is None:
            return self._people.chances_a_day
        random = self._random(_Draw.PACE)
        rows = self._people.candidates(4 * CHUNK_ROWS, random)
        share_taken = float(self._people.activity(rows, random.random(len(rows)) * scenario.days).mean())
        return max(scenario.events - scenario.subscribers, 1) / share_taken / scenario.days

    def _frame(
        self, rows: np.ndarray, seconds: np.ndarray, serials: np.ndarray, random: np.random.Generator
    ) -> pl.DataFrame:
        times = (seconds - self._start) / SECONDS_A_DAY
        actors, accounts = self._people.actors(rows, times), self._accounts
        frame = pl.DataFrame(
            {
                "subscriber_id": self._ids(accounts.numbers_at(rows, times) if accounts else actors.number),
                "time": _times(seconds),
                "event_id": pl.Series(serials).cast(pl.String),
                **self._details(actors, random),
            }
        )
        if accounts:
            frame = frame.filter(accounts.is_open(rows, times))
        if share := self.scenario.corrections:
            return with_corrections(frame, share, self._random(_Draw.CORRECTIONS, *serials[:1].tolist()))
        return frame

    def _ids(self, numbers: np.ndarray | pl.Series) -> pl.Series:
        return self.service[0] + pl.Series(numbers + FIRST_NUMBER).cast(pl.String)

    def _random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.scenario.seed, list(Service).index(self.service), *purpose])


def _times(seconds: np.ndarray) -> pl.Series:
    return pl.Series(seconds * 1000).cast(pl.Datetime("ms", "UTC"))


def _clock_seconds(times: np.ndarray) -> np.ndarray:
    """Stretch each day so that evenings are busy and nights are quiet. Order is kept."""
    days, part = np.divmod(times, 1)
    return (days * SECONDS_A_DAY + np.interp(part, _DONE_BY_HOUR, np.arange(25) * 3600)).astype(np.int64)
