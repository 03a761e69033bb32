"""A wave is all the triggers about the end of one day: what its close, or a new model, gives rise to.

One of over three times the usual size waits for approval. The silences that loads and corrections reveal
make waves of their own, which always wait. Shards and commands decide from the same reports, and so alike.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np

from ebbwatch.models.calendar import last_closed_month, last_day_of, start_of
from ebbwatch.models.state.churn import AlertType
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.records import NO_WAVE
from ebbwatch.models.triggers.report import Revealed, Sizes, TriggerReport

TIMES_USUAL = 3
_ENOUGH_WAVES = 3
_MONTH_ENDS_KEPT, _OTHER_DAYS_KEPT = 6, 28
_FIRST_DAILY_SHARE = 0.01 / TIMES_USUAL


class Wave(NamedTuple):
    day: int
    ready: int  # may be sent, and are not yet
    size: int  # with those that were sent
    usual: int = 0
    limit: int = 0
    revealed_at: int = 0  # for a wave of revealed silences: the Unix time of the latest

    @property
    def waits(self) -> bool:
        return self.size > self.limit


def is_month_end(day: int) -> bool:
    return day == last_day_of(last_closed_month(day))


def braked_waves(candidates: np.ndarray) -> np.ndarray:
    """The wave whose size each candidate adds to. A revealed silence is approved apart, and adds to none."""
    return np.where(candidates["revealed_at"] > 0, NO_WAVE, candidates["wave"])


def sizes_of(candidates: np.ndarray) -> Sizes:
    days, counts = np.unique(braked_waves(candidates), return_counts=True)
    return {str(day): count for day, count in zip(days.tolist(), counts.tolist(), strict=True) if day != NO_WAVE}


def revealed_in(candidates: np.ndarray) -> dict[str, Revealed]:
    times = {day: candidates["revealed_at"][candidates["wave"] == day] for day in np.unique(candidates["wave"])}
    return {str(day): Revealed(len(own), int(own.max())) for day, own in times.items()}


def with_more(past: Sizes, more: Sizes) -> Sizes:
    """A shard's record of past waves, with more triggers and without the oldest waves."""
    sizes = Counter(past) + Counter(more)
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


def waves_of(reports: Sequence[TriggerReport], approved: Mapping[int, int]) -> list[Wave]:
    """Those with something to send. An approval covers the size that was seen, and one more usual limit."""
    ready, sizes = _summed(report.ready for report in reports), _summed(report.sent for report in reports)
    waves = []
    for day in sorted(ready):
        usual = _usual(day, sizes, reports)
        limit = max(TIMES_USUAL * usual, min(report.floor for report in reports)) + approved.get(day, 0)
        waves.append(wave := Wave(day, ready[day], ready[day] + sizes[day], usual, limit))
        if not wave.waits:  # it counts whole, even if a daily limit lets it go only little by little
            sizes[day] = wave.size
    for name in sorted({name for report in reports for name in report.revealed}):
        parts = [report.revealed[name] for report in reports if name in report.revealed]
        count = sum(part.count for part in parts)
        waves.append(Wave(int(name), count, count, revealed_at=max(part.latest for part in parts)))
    return waves


def _usual(day: int, sizes: Counter[int], reports: Sequence[TriggerReport]) -> int:
    """The median of the earlier waves of its kind. While they are few, an estimate stands among them."""
    earlier = [sizes[other] for other in sorted(sizes) if other < day and is_month_end(other) == is_month_end(day)]
    if len(earlier) >= _ENOUGH_WAVES:
        return median_low(earlier[-(_MONTH_ENDS_KEPT if is_month_end(day) else _OTHER_DAYS_KEPT) :])
    estimate = int(_FIRST_DAILY_SHARE * sum(report.subscribers for report in reports))
    if is_month_end(day):
        by_month = zip(*(report.past_alerts for report in reports if report.past_alerts), strict=True)
        estimate += median_low([*map(sum, by_month)] or [0])
    return median_low([*earlier, estimate])


def _summed(parts: Iterable[Sizes]) -> Counter[int]:
    return sum((Counter({int(day): size for day, size in sizes.items()}) for sizes in parts), Counter())
