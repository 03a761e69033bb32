"""A wave is all the triggers about the end of one day: what its close, or a new model, gives rise to.

One of over three times the usual size waits for approval. Shards report their parts as plain JSON, so that
each of them, and every command, reaches the same decision.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from ebbwatch.models.calendar import last_closed_month, last_day_of, start_of
from ebbwatch.models.state.churn import AlertType
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.records import NO_WAVE

TIMES_USUAL = 3
_ENOUGH_WAVES = 3
_MONTH_ENDS_KEPT, _OTHER_DAYS_KEPT = 6, 28
_FIRST_DAILY_SHARE = 0.01 / TIMES_USUAL

Sizes = dict[str, int]
"""Numbers of triggers, by the day of their wave."""


class Wave(NamedTuple):
    day: int
    ready: int  # may be sent, and are not yet
    size: int  # with those that were sent
    usual: int
    limit: int

    @property
    def waits(self) -> bool:
        return self.size > self.limit


def is_month_end(day: int) -> bool:
    return day == last_day_of(last_closed_month(day))


def sizes_of(waves: np.ndarray) -> Sizes:
    days, counts = np.unique(waves[waves != NO_WAVE], return_counts=True)
    return dict(zip(map(str, days.tolist()), counts.tolist(), strict=True))


def with_sent(sent: Sizes, waves: np.ndarray) -> Sizes:
    """A shard's record of past waves, with these triggers and without the oldest waves."""
    sizes = Counter(sent) + Counter(sizes_of(waves))
    days = sorted(map(int, sizes))
    kept = [day for day in days if is_month_end(day)][-_MONTH_ENDS_KEPT - 1 :]
    kept += [day for day in days if not is_month_end(day)][-_OTHER_DAYS_KEPT - 1 :]
    return {str(day): sizes[str(day)] for day in kept}


def past_alerts(shard: Shard, horizon: float) -> list[int]:
    """Alerts about a silence in each of the three months before the last closed one, if that is recent."""
    closed = last_closed_month(shard.as_of)
    if start_of(last_day_of(closed) + 1, shard.rules.timezone) < horizon:
        return []
    alerts = shard.alerts()
    months = alerts["month"][alerts["type"] != AlertType.REACTIVATED]
    return [int((months == closed - back).sum()) for back in range(1, _ENOUGH_WAVES + 1)]


def waves_of(reports: Sequence[Mapping[str, Any]], approved: Mapping[int, int]) -> list[Wave]:
    """Those with something to send. An approval covers the size that was seen, and one more usual limit."""
    ready, sent = (_summed(report[name] for report in reports) for name in ("ready", "sent"))
    waves = []
    for day in sorted(ready):
        usual = _usual(day, sent, reports)
        limit = max(TIMES_USUAL * usual, min(report["floor"] for report in reports)) + approved.get(day, 0)
        waves.append(Wave(day, ready[day], ready[day] + sent[day], usual, limit))
    return waves


def _usual(day: int, sent: Counter[int], reports: Sequence[Mapping[str, Any]]) -> int:
    """The median of the earlier waves of its kind. While they are few, an estimate stands among them."""
    earlier = [sent[other] for other in sorted(sent) if other < day and is_month_end(other) == is_month_end(day)]
    if len(earlier) >= _ENOUGH_WAVES:
        return median_low(earlier[-(_MONTH_ENDS_KEPT if is_month_end(day) else _OTHER_DAYS_KEPT) :])
    estimate = int(_FIRST_DAILY_SHARE * sum(report["subscribers"] for report in reports))
    if is_month_end(day):
        by_month = zip(*(report["past_alerts"] for report in reports if report["past_alerts"]), strict=True)
        estimate += median_low([*map(sum, by_month)] or [0])
    return median_low([*earlier, estimate])


def _summed(parts: Iterable[Sizes]) -> Counter[int]:
    return sum((Counter({int(day): size for day, size in sizes.items()}) for sizes in parts), Counter())
