"""Months in which so many regular subscribers fell silent that part of the feed must be missing.

Daily volume does not show an outage that hides only some subscribers, nor any outage of a small feed.
"""

import math
from typing import NamedTuple

import numpy as np

from ebbwatch.models.calendar import month_name
from ebbwatch.models.clock.regulars import (
    EVERYONE,
    REGULAR_MONTHS,
    REGULARS,
    SILENT,
    USUAL_MONTHS,
    Months,
    RegularCounts,
)

FEWEST_SILENT = 20
FEWEST_REGULARS = 10  # in a month that sets the usual share
SIGNIFICANCE = 0.001
FIRST_MONTH_LIMIT = 0.9  # the share that may be silent while there is no usual one


class Outage(NamedTuple):
    month: int
    share: float  # of regulars who were silent
    usual: float | None
    group: str  # to which the silence is confined

    def __str__(self) -> str:
        who = f"regular subscribers with {self.group}" if self.group else "regular subscribers"
        usual = "" if self.usual is None else f", against the usual {self.usual:.0%}"
        rest = ", while the others were as usual" * bool(self.group)
        return f"{self.share:.0%} of {who} were silent in {month_name(self.month)}{usual}{rest}"


class _Silence(NamedTuple):
    """One group in one month."""

    regulars: int
    silent: int
    usual: float | None

    @property
    def share(self) -> float:
        return self.silent / max(self.regulars, 1)

    @property
    def excess(self) -> float:
        return self.silent - self.regulars * (self.usual or 0)

    @property
    def is_unusual(self) -> bool:
        return self.exceeds(FIRST_MONTH_LIMIT if self.usual is None else max(1.25 * self.usual, self.usual + 0.03))

    def exceeds(self, share: float) -> bool:
        """By a one-sided binomial test."""
        if self.silent < FEWEST_SILENT or self.share <= share:
            return False
        return share == 0 or binomial_tail(self.silent, self.regulars, share) < SIGNIFICANCE


def binomial_tail(least: int, trials: int, chance: float) -> float:
    """The chance of `least` successes or more, where that is above their mean. Importing SciPy would take 0.1 s."""
    ways = math.lgamma(trials + 1) - math.lgamma(least + 1) - math.lgamma(trials - least + 1)
    exactly = math.exp(ways + least * math.log(chance) + (trials - least) * math.log1p(-chance))
    counts = np.arange(least, min(trials, least + 10 * math.isqrt(trials)))  # the rest are 20 deviations away
    return exactly * (1 + float(np.cumprod((trials - counts) / (counts + 1) * chance / (1 - chance)).sum()))


def find_outages(counts: RegularCounts, months: Months, row: int = SILENT) -> list[Outage]:
    """Oldest first. `row` says which silence is judged."""
    found = (_outage(counts, _MonthReader(months, month, row)) for month in range(months.first, months.last + 1))
    return [outage for outage in found if outage]


class _MonthReader(NamedTuple):
    months: Months
    month: int
    row: int

    def silence(self, counts: np.ndarray) -> _Silence:
        """A feed's first months have a looser kind of regular, so they show what is usual only until others can."""
        start, at = self.months.counted.start, self.month - self.months.counted.start
        earlier = [column for column in range(at - USUAL_MONTHS, at) if counts[REGULARS, column] >= FEWEST_REGULARS]
        earlier = [each for each in earlier if start + each >= self.months.feed_start + REGULAR_MONTHS] or earlier[-1:]
        usual = float(np.median(counts[SILENT, earlier] / counts[REGULARS, earlier])) if earlier else None
        return _Silence(int(counts[REGULARS, at]), int(counts[self.row, at]), usual)


def _outage(counts: RegularCounts, reader: _MonthReader) -> Outage | None:
    overall = reader.silence(counts[EVERYONE])
    if not overall.exceeds(overall.usual or 0):
        return None
    for name, group in _confined(counts, reader):
        # A small group can go missing and barely move the total. But it must move it: `barred = yes` is always silent.
        is_lost = group.usual is not None and group.exceeds((1 + group.usual) / 2)
        if overall.is_unusual or (is_lost and overall.excess > group.excess / 2):
            return Outage(reader.month, group.share, group.usual, name)
    return Outage(reader.month, overall.share, overall.usual, EVERYONE) if overall.is_unusual else None


def _confined(counts: RegularCounts, reader: _MonthReader) -> list[tuple[str, _Silence]]:
    """The groups that were unusually silent while all the other subscribers were not, the most silent first."""
    found = []
    for name, own in counts.items():
        if (group := reader.silence(own)).is_unusual:
            others = reader.silence(counts[EVERYONE] - own)
            if others.regulars >= FEWEST_REGULARS and not others.is_unusual:
                found.append((name, group))
    return sorted(found, key=lambda pair: -pair[1].share)
