"""What campaigns have earned: each rule and variant, compared with that rule's hold-out."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal, Protocol

import numpy as np

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.book import TriggerBook
from ebbwatch.models.triggers.options import DEFAULT_WINDOW_DAYS, NO_ACTION
from ebbwatch.models.triggers.report import ArmTally
from ebbwatch.models.triggers.tallies import RETURNED, SPEND, SUBSCRIBERS, TRIGGERS, tallies_of
from ebbwatch.models.triggers.view import ShardView

LEAST_SUBSCRIBERS = 5
"""On each side of a comparison."""

_quantile = NormalDist().inv_cdf
_Z_95, _Z_POWER_80 = _quantile(0.975), _quantile(0.8)
_LEAST_SHARE_SOUGHT, _LEAST_SPEND_SOUGHT = 0.01, 0.05  # one point of returns; a twentieth of the spend
_ONE_OF_EACH = np.array([[1, 1, 0, 0], [1, 1, 1, 0]])  # a subscriber who stayed away, and one who returned

Finding = Literal["better", "worse", "unclear", "no_comparison"]


@dataclass(frozen=True)
class GroupTotals:
    """Totals over the triggers whose window has finished."""

    triggers: int
    returned: int
    spend: float


@dataclass(frozen=True)
class Interval:
    """With 95% confidence."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Uplift:
    """Contacted less held out."""

    each: Interval  # for one trigger: a share, or money
    total: Interval  # over all who were contacted: people, or money
    more_needed: int | None  # if the interval holds zero: about how many more triggers would show such a difference


@dataclass(frozen=True)
class Comparison:
    service: str
    rule: str
    variant: str | None  # the action; None if the rule has contacted nobody
    contacted: GroupTotals
    hold_out: GroupTotals
    unfinished: int  # contacted, with the window still open
    returned: Uplift | None = None
    spend: Uplift | None = None
    finding: Finding = "no_comparison"
    summary: str = ""


@dataclass(frozen=True)
class CampaignResults:
    window_days: int
    comparisons: list[Comparison]


class StoredShard(ShardView, Protocol):
    @property
    def triggers(self) -> TriggerBook | None: ...


def results_of(shards: Iterable[StoredShard], window_days: int = DEFAULT_WINDOW_DAYS) -> CampaignResults:
    tallies: dict[Service, list[ArmTally]] = defaultdict(list)
    for each in shards:
        tallies[each.shard.service] += tallies_of(each.shard, each.triggers.sent, window_days) if each.triggers else []
    return compared(tallies, window_days)


def compared(tallies: Mapping[Service, list[ArmTally]], window_days: int) -> CampaignResults:
    comparisons = [
        comparison
        for service, own in tallies.items()
        for rule in sorted({tally.rule for tally in own})
        for comparison in _comparisons(service, rule, [tally for tally in own if tally.rule == rule])
    ]
    return CampaignResults(window_days, comparisons)


def _comparisons(service: Service, rule: str, tallies: list[ArmTally]) -> Iterator[Comparison]:
    def summed(action: str | None) -> np.ndarray:
        return sum((np.array(each.products) for each in tallies if each.action == action), np.zeros((4, 4)))

    held_out = summed(NO_ACTION)
    variants: list[str | None] = [*sorted({each.action for each in tallies} - {NO_ACTION})]
    for variant in variants or [None]:
        contacted, unfinished = summed(variant), sum(each.unfinished for each in tallies if each.action == variant)
        found = Comparison(service.value, rule, variant, _group(contacted), _group(held_out), unfinished)
        if min(contacted[SUBSCRIBERS, SUBSCRIBERS], held_out[SUBSCRIBERS, SUBSCRIBERS]) >= LEAST_SUBSCRIBERS:
            returned = _difference(contacted, held_out, RETURNED)
            spend = _difference(contacted, held_out, SPEND) if (contacted + held_out)[SPEND, SPEND] else None
            found = replace(found, returned=returned, spend=spend, finding=_finding([returned, spend], len(variants)))
        yield replace(found, summary=_summary(found))


def _group(products: np.ndarray) -> GroupTotals:
    _, triggers, returned, spend = products[SUBSCRIBERS].tolist()
    return GroupTotals(round(triggers), round(returned), round(spend, 6))


def _difference(contacted: np.ndarray, held_out: np.ndarray, measure: int) -> Uplift:
    count, others = float(contacted[SUBSCRIBERS, TRIGGERS]), float(held_out[SUBSCRIBERS, TRIGGERS])
    estimate = _mean(contacted, measure) - _mean(held_out, measure)
    # Agresti and Caffo's two added subscribers keep a share of 0% or 100% from looking certain.
    added = _ONE_OF_EACH.T @ _ONE_OF_EACH if measure == RETURNED else 0
    error = _standard_error(contacted + added, held_out + added, measure)
    each = (estimate, estimate - _Z_95 * error, estimate + _Z_95 * error)
    more_needed = None
    if each[1] <= 0 <= each[2]:
        least = _LEAST_SHARE_SOUGHT if measure == RETURNED else _LEAST_SPEND_SOUGHT * _mean(contacted + held_out, SPEND)
        times = ((_Z_95 + _Z_POWER_80) * error / max(abs(estimate), abs(least), 1e-9)) ** 2
        more_needed = math.ceil(float(f"{max(times - 1, 0) * (count + others):.2g}"))
    return Uplift(Interval(*each), Interval(*(value * count for value in each)), more_needed)


def _mean(products: np.ndarray, measure: int) -> float:
    return float(products[SUBSCRIBERS, measure] / products[SUBSCRIBERS, TRIGGERS])


def _standard_error(first: np.ndarray, second: np.ndarray, measure: int) -> float:
    """Clustered by subscriber, whose triggers are not independent.

    A small hold-out often misses the rare large spenders and so looks steadier than it is. Hence the larger
    of the two groups' own variances and their pooled variance is used.
    """
    counts, squares = np.zeros(2), np.zeros(2)
    for side, products in enumerate((first, second)):
        residual, subscribers = np.zeros(4), products[SUBSCRIBERS, SUBSCRIBERS]
        residual[[measure, TRIGGERS]] = 1, -_mean(products, measure)
        counts[side] = products[SUBSCRIBERS, TRIGGERS]
        squares[side] = max(residual @ products @ residual, 0) * subscribers / (subscribers - 1)
    return math.sqrt(max((squares / counts**2).sum(), squares.sum() / counts.prod()))


def _finding(differences: list[Uplift | None], variants: int) -> Finding:
    """Each measure of each variant is one more chance of a fluke, so they share the 5% (Bonferroni)."""
    intervals = [difference.each for difference in differences if difference]
    widening = _quantile(1 - 0.025 / (len(intervals) * variants)) / _Z_95
    signs = {each.estimate > 0 for each in intervals if abs(each.estimate) > widening * (each.high - each.estimate)}
    return "unclear" if len(signs) != 1 else "better" if signs.pop() else "worse"


def _summary(found: Comparison) -> str:
    if not found.returned:
        if not (found.contacted.triggers or found.hold_out.triggers):
            return "No window has finished yet."
        if not found.hold_out.triggers:
            return "Nobody was held out in these windows, so there is nothing to compare with."
        return f"A comparison needs {LEAST_SUBSCRIBERS} subscribers with a finished window on each side."
    if found.finding != "unclear":
        return f"Those contacted did {found.finding} than those held out, by more than chance explains."
    if found.returned.more_needed is None or (found.spend and found.spend.more_needed is None):
        return "It is unclear: an interval excludes zero, but the measures disagree or it may be chance among several."
    return (
        "No effect is shown: the interval holds zero. "
        f"About {found.returned.more_needed:,} more triggers are needed to tell."
    )
