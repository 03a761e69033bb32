"""Examples for the hazard models: subscribers as they stood on past days, and what they did next."""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY, last_day_of
from ebbwatch.models.risk.features import Features, Snapshot, in_play, months_before, recall, switch_days
from ebbwatch.models.risk.periods import Periods, periods_of
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import standing, used_in
from ebbwatch.models.state.history import History

TRAINING_SNAPSHOTS = 60_000
PANEL_SNAPSHOTS = 80_000
_LOOKS_A_MONTH = 4


@dataclass(frozen=True)
class Examples(Features):
    """Snapshots from many days side by side, with the periods of each one's path."""

    subscribers: np.ndarray
    days: np.ndarray
    final_months: np.ndarray
    switch_months: np.ndarray  # from this month on, silence says nothing: the subscriber has another id
    periods: Periods
    used: np.ndarray  # for each period: whether it had usage. It means nothing past the last closed month.

    def churned(self) -> np.ndarray:
        return np.bincount(self.periods.owners, self.used, len(self)) == 0

    def exposed(self, through_month: int) -> "Examples":
        """For training: the periods that were reached in silence and had closed. The rest are censored."""
        uses_before = np.cumsum(self.used) - self.used
        first_period = np.searchsorted(self.periods.owners, self.periods.owners)
        known = self.periods.months <= self._known_through(through_month)[self.periods.owners]
        return self._keep((uses_before == uses_before[first_period]) & known)

    def decided(self, through_month: int) -> "Examples":
        """For testing: the snapshots whose whole path had closed.

        Keeping those too who came back before their path ended would undercount churn.
        """
        return self._keep((self.final_months <= self._known_through(through_month))[self.periods.owners])

    def _known_through(self, closed: int) -> np.ndarray:
        return np.minimum(self.switch_months - 1, closed)

    def _keep(self, wanted: np.ndarray) -> "Examples":
        kept, owners = np.unique(self.periods.owners[wanted], return_inverse=True)
        periods = Periods(owners, self.periods.months[wanted], self.periods.values.compress(wanted, axis=1))
        columns = (self.subscribers[kept], self.days[kept], self.final_months[kept], self.switch_months[kept])
        return Examples(self.names, self.values.take(kept, axis=1), *columns, periods, self.used[wanted])


def scattered_looks(sample: History, rules: Rules, months: range) -> Examples:
    """For training: looks at many subscribers, spread evenly over `months` and the days within them."""
    playing = [_seen_in(sample, rules, month) for month in months]
    each = _fair_share([len(rows) * _LOOKS_A_MONTH for rows in playing], TRAINING_SNAPSHOTS)
    random, looks = np.random.RandomState(0), []
    for month, rows, days_used in zip(months, playing, _days_used(sample, months), strict=True):
        places, turns = np.divmod(np.sort(random.permutation(len(rows) * _LOOKS_A_MONTH)[:each]), _LOOKS_A_MONTH)
        for turn, day in enumerate(_look_days(month)):
            looks.append(_look(sample, rules, day, rows[places[turns == turn]], days_used))
    return _join(looks)


def panel(sample: History, rules: Rules, after_month: int, through_month: int) -> Examples:
    """For testing: the same subscribers at every look from the end of `after_month` on."""
    months = range(after_month, through_month + 1)
    playing = [_seen_in(sample, rules, month) for month in months]
    looks_so_far = np.cumsum(np.bincount(np.concatenate(playing))) * _LOOKS_A_MONTH
    size = np.searchsorted(looks_so_far, PANEL_SNAPSHOTS)
    looks = [
        _look(sample, rules, day, rows[rows < size], days_used)
        for month, rows, days_used in zip(months, playing, _days_used(sample, months), strict=True)
        for day in _look_days(month)
        if day >= last_day_of(after_month)
    ]
    return _join(looks)


def _seen_in(history: History, rules: Rules, month: int) -> np.ndarray:
    """Those who can be in play on some day of `month`."""
    before = standing(months_before(history.months, month), rules, last_day_of(month - 1))
    return np.flatnonzero(in_play(before["status"]) | used_in(history.months, month))


def _fair_share(sizes: list[int], total: int) -> int:
    """The most that any month may give, if all give the same where they can.

    >>> _fair_share([10, 100, 100], 110)
    50
    """
    for done, size in enumerate(sorted(sizes)):
        if size > (share := total // (len(sizes) - done)):
            return share
        total -= size
    return max(sizes)


def _look_days(month: int) -> list[int]:
    """The month's end, and days that shift from month to month so that every day gets its turn."""
    step = 27 // (_LOOKS_A_MONTH - 1)
    within = [int(FIRST_DAY_OF_MONTH[month]) + step * look + 4 * month % step for look in range(_LOOKS_A_MONTH - 1)]
    return [*within, last_day_of(month)]


def _days_used(history: History, months: range) -> np.ndarray:
    """`uint32[month, subscriber]`: the days with usage, as bits."""
    entries = history.entries
    places = MONTH_OF_DAY[entries["day"]] - months.start
    wanted = entries["used"] & (places >= 0) & (places < len(months))
    days = np.zeros((len(months), len(history)), np.uint32)
    np.bitwise_or.at(days, (places[wanted], history.owners()[wanted]), entries["days"][wanted])
    return days


def _look(history: History, rules: Rules, day: int, rows: np.ndarray, days_used: np.ndarray) -> Examples:
    month = int(MONTH_OF_DAY[day])
    so_far = np.uint32((2 << (day - int(FIRST_DAY_OF_MONTH[month]))) - 1)
    snapshot = recall(history, rules, day, rows).in_play()
    periods = periods_of(snapshot)
    used = _used_in_periods(history, snapshot, periods)
    rest = periods.months == month
    used[rest] = days_used[snapshot.rows[periods.owners[rest]]] & ~so_far != 0
    months = (snapshot.final_month, MONTH_OF_DAY[switch_days(history)[snapshot.rows]])
    return Examples(snapshot.names, snapshot.values, snapshot.rows, np.full(len(snapshot), day), *months, periods, used)


def _used_in_periods(history: History, snapshot: Snapshot, periods: Periods) -> np.ndarray:
    months, used = history.months[snapshot.rows], np.zeros(len(periods), bool)
    for month in np.unique(periods.months).tolist():
        mine = periods.months == month
        used[mine] = used_in(months, month)[periods.owners[mine]]
    return used


def _join(parts: list[Examples]) -> Examples:
    offsets = np.cumsum([0, *map(len, parts[:-1])])
    periods = Periods(
        np.concatenate([part.periods.owners + offset for part, offset in zip(parts, offsets, strict=True)]),
        np.concatenate([part.periods.months for part in parts]),
        np.hstack([part.periods.values for part in parts]),
    )
    return Examples(
        parts[0].names,
        np.hstack([part.values for part in parts]),
        np.concatenate([part.subscribers for part in parts]),
        np.concatenate([part.days for part in parts]),
        np.concatenate([part.final_months for part in parts]),
        np.concatenate([part.switch_months for part in parts]),
        periods,
        np.concatenate([part.used for part in parts]),
    )
