"""Subscribers' lives: each joins, keeps a pace, may fade or stop dead, and may come back.

Times here are days since the history began.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ebbwatch.models.simulation.scenario import Scenario

DAYS_A_MONTH = 30.4375
FADING_SHARE = 0.65  # of those who leave; the others stop dead
FADE_DAYS = (45, 180)
ABSENCE_DAYS = (60, 300)
STRAY_EVENTS_A_MONTH = 0.002  # of someone who has left
DEBUT_SPAN = 0.1  # a subscriber from before the history shows within this share of it


@dataclass(frozen=True)
class Cohort:
    """One kind of subscriber. `joins` and `stays` are in lengths of the history, whatever that is."""

    name: str
    share: float
    events_a_month: tuple[float, float]  # each member's pace lies between these
    joins: tuple[float, float]
    stays: tuple[float, float]  # at least the first, then an exponential time with the second as its mean
    returning_share: float
    lost_to_drift: float = 0.0  # the share of its pace, under full drift


class Actors(NamedTuple):
    """Who is behind each of some events, and how far the base has drifted by then."""

    cohort: np.ndarray
    number: np.ndarray
    drift: np.ndarray


class Population:
    """Members of a cohort are neighbouring rows; `number` is the shuffled one that their id shows."""

    def __init__(self, cohorts: Sequence[Cohort], scenario: Scenario, random: np.random.Generator) -> None:
        self._scenario = scenario
        size = scenario.subscribers
        self._edges = np.rint(np.cumsum([0, *(cohort.share for cohort in cohorts)]) * size).astype(np.int64)
        sizes = np.diff(self._edges)
        peaks = np.array([cohort.events_a_month[1] for cohort in cohorts])
        self._chances = np.cumsum([0, *(sizes * peaks / DAYS_A_MONTH)])
        self._stray = (STRAY_EVENTS_A_MONTH / peaks).astype(np.float32)
        self._lost = np.array([cohort.lost_to_drift for cohort in cohorts], np.float32)
        self._lives = np.hstack([self._draw_lives(*pair, random) for pair in zip(cohorts, sizes, strict=True)])
        self.cohort = np.repeat(np.arange(len(cohorts), dtype=np.int8), sizes)
        self.number = random.permutation(np.arange(size, dtype=np.int32))

    @property
    def chances_a_day(self) -> float:
        """The events there would be if everyone kept their cohort's highest pace."""
        return float(self._chances[-1])

    def candidates(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Rows drawn in proportion to their cohort's highest pace."""
        rows = np.interp(random.random(count) * self.chances_a_day, self._chances, self._edges)
        return rows.astype(np.int64).clip(max=len(self.cohort) - 1)

    def activity(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Each one's pace at that time, as a share of their cohort's highest."""
        level, joins, leaves, fade_days, returns = self._lives.take(rows, axis=1)
        cohort, times = self.cohort[rows], times.astype(np.float32)
        presence = np.maximum(((leaves - times) / fade_days).clip(0, 1), times >= returns)
        pace = level * presence * (1 - self._lost[cohort] * self._drift_at(times))
        return np.maximum(pace, self._stray[cohort]) * (times >= joins)

    def actors(self, rows: np.ndarray, times: np.ndarray) -> Actors:
        return Actors(self.cohort[rows], self.number[rows], self._drift_at(times))

    def milestones(self) -> np.ndarray:
        """Three rows: when each subscriber joins, leaves and returns. Most never return."""
        return self._lives[[1, 2, 4]].astype(np.float64)

    def debuts(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows and rising times of one sure event each, so that nobody is missing from the history."""
        joins = self._lives[1]
        early = random.random(len(joins)) * DEBUT_SPAN * self._scenario.days
        times = np.where(joins < 0, early, joins)
        rows = np.argsort(times)
        return rows, times[rows]

    def _drift_at(self, times: np.ndarray) -> np.ndarray:
        return self._scenario.drift * np.minimum(times / self._scenario.days, 1)

    def _draw_lives(self, cohort: Cohort, size: int, random: np.random.Generator) -> np.ndarray:
        days = self._scenario.days
        level = random.uniform(*cohort.events_a_month, size) / cohort.events_a_month[1]
        joins = random.uniform(*cohort.joins, size) * days
        stay = (cohort.stays[0] + random.exponential(cohort.stays[1], size)) * days
        leaves = np.maximum(joins, 0) + stay
        fades = random.random(size) < FADING_SHARE
        fade_days = np.where(fades, np.minimum(random.uniform(*FADE_DAYS, size), stay), 1)
        comes_back = random.random(size) < cohort.returning_share
        returns = np.where(comes_back, leaves + random.uniform(*ABSENCE_DAYS, size), np.inf)
        return np.array([level, joins, leaves, fade_days, returns], np.float32)
