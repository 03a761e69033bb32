"""What an operator's account system knows of a population: attributes, terminations, changes of SIM and test lines.

Everything happens at the start of a day, counted since the history began. All shares are invented.
"""

import numpy as np
import polars as pl

from ebbwatch.models.simulation.population import Population

TEST_LINE_SHARE = 0.004
SIM_CHANGE_SHARE = 0.03
TERMINATED_SHARE = 0.25  # of those who leave for good
RECYCLED_SHARE = 0.5  # of terminated numbers
TARIFF_CHANGE_SHARE = 0.1
NOTICE_DAYS = (1, 75)  # from leaving to the termination
QUARANTINE_DAYS = 60  # the least time before a number is given out again

ATTRIBUTES = {
    "region": {"north": 0.3, "south": 0.25, "east": 0.2, "west": 0.2, "islands": 0.05},
    "tariff": {"basic": 0.55, "plus": 0.3, "family": 0.15},
    "language": {"en": 0.7, "fr": 0.2, "de": 0.1},
    "consent": {"yes": 0.85, "no": 0.15},
}


class AccountSystem:
    """Nobody has more than one of these fates: test line, change of SIM, termination, a recycled number."""

    def __init__(self, people: Population, random: np.random.Generator) -> None:
        size = len(people.number)
        joins, leaves, returns = people.milestones()
        self._starts = np.floor(np.maximum(joins, 0))
        luck, within_stay = random.random(size), self._starts + random.random(size) * (leaves - self._starts)
        self._is_test_line = luck < TEST_LINE_SHARE
        changes_sim = ~self._is_test_line & (luck < TEST_LINE_SHARE + SIM_CHANGE_SHARE)
        terminates = (luck > 1 - TERMINATED_SHARE) & np.isinf(returns)
        self._switches = np.where(changes_sim, np.floor(within_stay) + 1, np.inf)
        self._ends = np.where(terminates, np.ceil(leaves + random.uniform(*NOTICE_DAYS, size)), np.inf)
        self._retariffs = np.where(random.random(size) < TARIFF_CHANGE_SHARE, np.floor(within_stay) + 2, np.inf)
        self._new_sims = people.number + size
        self.numbers = people.number.copy()
        """The number with which each subscriber starts."""
        recycled = terminates & (random.random(size) < RECYCLED_SHARE)
        self._recycle(np.flatnonzero(recycled), np.flatnonzero(~(self._is_test_line | changes_sim | terminates)))
        self._attributes = pl.DataFrame(
            pl.Series(name, list(shares)).gather(random.choice(len(shares), size, p=list(shares.values())))
            for name, shares in ATTRIBUTES.items()
        )

    def _recycle(self, leavers: np.ndarray, newcomers: np.ndarray) -> None:
        """Give each leaver's number to the first newcomer after its quarantine who has not been given one."""
        leavers, newcomers = leavers[self._ends[leavers].argsort()], newcomers[self._starts[newcomers].argsort()]
        earliest = np.searchsorted(self._starts[newcomers], self._ends[leavers] + QUARANTINE_DAYS)
        turns = np.arange(len(leavers))
        places = np.maximum.accumulate(earliest - turns) + turns
        found = places < len(newcomers)
        self.numbers[newcomers[places[found]]] = self.numbers[leavers[found]]

    def is_open(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        return (times >= self._starts[rows]) & (times < self._ends[rows])

    def numbers_at(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.where(times >= self._switches[rows], self._new_sims[rows], self.numbers[rows])

    def records(self) -> pl.DataFrame:
        """Every record there will ever be, in order of `day`. Subscribers are given by `number` and `previous`."""
        statuses = np.where(self._is_test_line, "excluded", "activated")
        retariffs = np.where(self._retariffs < np.minimum(self._ends, self._switches), self._retariffs, np.inf)
        known = self._attributes.with_columns(number=self.numbers)
        parts = [
            known.with_columns(day=self._starts, status=statuses),
            known.select("number", day=retariffs, tariff=pl.lit("plus")),
            known.select("number", day=self._ends, status=pl.lit("terminated")),
            known.with_columns(
                previous="number", number=self._new_sims, day=self._switches, status=pl.lit("activated")
            ),
        ]
        happening = (part.filter(pl.col("day").is_finite()) for part in parts)
        return pl.concat(happening, how="diagonal_relaxed").sort("day", maintain_order=True)
