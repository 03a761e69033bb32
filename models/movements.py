"""How a service's base and revenue moved from month to month, and how long each cohort stayed.

The base is everyone who has used the service, and has neither churned nor left. Every count is a sum over
subscribers, so blocks and shards are added one after another, in memory that does not grow with them.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ebbwatch.models.calendar import FIRST_MONTH, MONTH_OF_DAY, last_closed_month, last_day_of, month_name
from ebbwatch.models.compiled import inlined, kernel
from ebbwatch.models.events.kinds import IS_PURCHASE, Kind
from ebbwatch.models.state.alerts import Announcer, before_ending
from ebbwatch.models.state.churn import AlertType, Status, alerts_of, standing
from ebbwatch.models.state.history import History
from ebbwatch.models.state.monthly import monthly_histories
from ebbwatch.models.state.shard import Shard

SILENT_DAYS = (30, 60, 90)

_IS_SPEND = IS_PURCHASE | (np.arange(len(Kind)) == Kind.REFUND)
_COUNTS = ("first_uses", "reactivated", "churned", "terminated", "sim_changes", "at_risk", "active", "outliers")
_MONTH = np.dtype([*((name, "i8") for name in _COUNTS), ("revenue_lost", "f8"), ("silent", "i8", len(SILENT_DAYS))])
"""`outliers` and `silent` are changes from the month before."""
_COHORT_MONTH = np.dtype([("active", "i8"), ("revenue", "f8")])


class Movements:
    """Arrays are indexed by month. One more place, `self._open`, takes all that falls after the last closed month."""

    def __init__(self, shards: Sequence[Shard], as_of: int) -> None:
        self._rules, self._open = shards[0].rules, max(last_closed_month(as_of), FIRST_MONTH - 1) + 1
        self._months = np.zeros(self._open + 1, _MONTH)
        self._cohorts = np.zeros((self._open + 1, self._open + 1), _COHORT_MONTH)  # by first month, and month
        for shard in shards:
            for history in monthly_histories(shard):
                self._add(history)
            former = shard.former_owners()
            self._add(former.take(np.flatnonzero(former.ending != Status.ABSENT)))

    def months(self) -> pl.DataFrame:
        """A row for each closed month from the first with any usage or revenue."""
        months, revenue = self._months[:-1], self._cohorts["revenue"].sum(axis=0)[:-1]
        # A new SIM is no new subscriber. Until it has been used, its owner stays in the base all the same.
        new = np.diff(np.maximum.accumulate(np.cumsum(months["first_uses"] - months["sim_changes"])), prepend=0)
        change = new + months["reactivated"] - months["churned"]
        closing, outliers = np.cumsum(change), np.cumsum(months["outliers"])
        opening = closing - change
        table = {
            "month": _names(np.arange(self._open)),
            "opening": opening,
            "new": new,
            "reactivated": months["reactivated"],
            "churned": months["churned"],
            "closing": closing,
            "churn_rate": _rate(months["churned"], opening),
            "judged_churn_rate": _rate(months["churned"], opening - (outliers - months["outliers"])),
            "revenue": revenue.round(4),
            "revenue_lost": months["revenue_lost"].round(4),
            **{f"silent_{days}d": np.cumsum(months["silent"][:, at]) for at, days in enumerate(SILENT_DAYS)},
            "active": months["active"],
            "idle": closing - months["active"] - months["at_risk"] - outliers,
            "at_risk": months["at_risk"],
            "outliers": outliers,
            "terminated": months["terminated"],
            "sim_changes": months["sim_changes"],
        }
        return pl.DataFrame(table).filter(np.logical_or.accumulate((months["first_uses"] > 0) | (revenue != 0)))

    def cohorts(self) -> pl.DataFrame:
        """A row for each month of first use, and each closed month from it on."""
        sizes = self._months["first_uses"][:-1]
        cohorts, months = np.nonzero(np.triu(np.outer(sizes > 0, np.ones(self._open, bool))))
        cells = self._cohorts[cohorts, months]
        return pl.DataFrame(
            {
                "cohort": _names(cohorts),
                "age": months - cohorts,
                "subscribers": sizes[cohorts],
                "active": cells["active"],
                "revenue": cells["revenue"].round(4),
            }
        )

    def _add(self, history: History) -> None:
        as_of = last_day_of(self._open - 1)
        ended, is_terminated = history.ended, history.ending == Status.TERMINATED
        ends = np.where(ended > 0, np.minimum(MONTH_OF_DAY[ended], self._open), self._open)
        firsts = standing(history.months, self._rules, as_of)["first_month"]
        firsts = np.where((firsts >= 0) & (firsts <= ends), firsts, self._open)

        alerts = Announcer().describe(before_ending(alerts_of(history.months, self._rules, as_of), ended))
        rows, months, types = alerts["row"], alerts["month"], alerts["type"]
        at_risk, churned, returned = (types == each for each in AlertType)
        away = np.bincount(rows[churned], minlength=len(ends)) > np.bincount(rows[returned], minlength=len(ends))
        leaves = (firsts < self._open) & (ends < self._open) & ~away
        terminated = np.flatnonzero(leaves & is_terminated)
        churn_rows, churn_months = np.append(rows[churned], terminated), np.append(months[churned], ends[terminated])

        for name, found in {
            "first_uses": firsts,
            "reactivated": months[returned],
            "churned": churn_months,
            "terminated": ends[terminated],
            "sim_changes": ends[leaves & ~is_terminated],
            "at_risk": months[at_risk],
        }.items():
            self._months[name] += np.bincount(found, minlength=len(self._months))
        _add_usage(history.starts, history.entries, firsts, ends, self._rules.max_beta, self._months, self._cohorts)
        _add_losses(history.starts, history.entries, churn_rows, churn_months, self._months)


def _rate(churned: np.ndarray, base: np.ndarray) -> pl.Series:
    return pl.Series(churned / np.where(base > 0, base, np.nan), nan_to_null=True)


def _names(months: np.ndarray) -> pl.Series:
    return pl.Series([month_name(month) for month in months.tolist()], dtype=pl.String)


@inlined
def _add_silence(last_day: int, until: int, months: np.ndarray) -> None:
    """Count a silence at each month's end from so many days after `last_day`, up to the month `until`."""
    for at in range(len(SILENT_DAYS)):
        reached = MONTH_OF_DAY[last_day + SILENT_DAYS[at]]
        if reached < until:
            months[reached].silent[at] += 1
            months[until].silent[at] -= 1


@kernel
def _add_usage(
    starts: np.ndarray,
    entries: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    max_beta: int,
    months: np.ndarray,
    cohorts: np.ndarray,
) -> None:
    for row in range(len(firsts)):
        last_day, last_month, is_outlier = 0, -1, False
        for at in range(starts[row], starts[row + 1]):
            entry = entries[at]
            month = min(MONTH_OF_DAY[entry.day], len(months) - 1)
            if not np.isnan(entry.money) and _IS_SPEND[entry.kind]:
                cohorts[firsts[row], month].revenue += entry.money
            if not entry.used or month > ends[row]:
                continue
            if month != last_month:
                if last_month >= 0:
                    _add_silence(last_day, month, months)
                    if month - last_month - 1 > max_beta and not is_outlier:
                        is_outlier = True
                        months[month].outliers += 1
                        months[ends[row]].outliers -= 1
                cohorts[firsts[row], month].active += 1
                months[month].active += month < ends[row] and not is_outlier
            last_day, last_month = entry.day, month
        if last_month >= 0:
            _add_silence(last_day, ends[row], months)


@kernel
def _add_losses(
    starts: np.ndarray, entries: np.ndarray, rows: np.ndarray, churn_months: np.ndarray, months: np.ndarray
) -> None:
    """Each churner's spend until then, spread over the months from their first usage to their last."""
    for churn in range(len(rows)):
        spend, first, last = 0.0, -1, -1
        for at in range(starts[rows[churn]], starts[rows[churn] + 1]):
            entry, month = entries[at], MONTH_OF_DAY[entries[at].day]
            if month > churn_months[churn]:
                break
            if not np.isnan(entry.money) and _IS_SPEND[entry.kind]:
                spend += entry.money
            if entry.used:
                first, last = first if first >= 0 else month, month
        months[churn_months[churn]].revenue_lost += max(spend, 0.0) / (last - first + 1)
