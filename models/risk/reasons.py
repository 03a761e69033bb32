"""Signs of leaving, in plain words. Each is a fact about the subscriber, set against their own habit."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.compiled import formula, inlined, kernel
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.risk.features import Features, Snapshot, in_play

MOST = 3
QUIET_DAYS = 7
"""A shorter silence is no sign of anything."""

_WORDS = (
    "no {use} for {} days; usually every {}",
    "no {use} for {} days",
    "active on {} of the last 30 days; usually {}",
    "active on only {} days so far",
    "active only about every {} days",
    "new: first seen {} days ago",
    "has gone silent for {} months before",
    "{} months without usage, one short of the threshold",
    "spending last month was {}% below the two before",
    "no recharge for {} days; usually every {}",
    "no recharge for {} days",
)
_OVERDUE, _SILENT, _SLOWING, _FEW_DAYS, _RARE, _NEW, _WAS_SILENT, _NEAR = range(8)
_SPENDS_LESS, _LATE_RECHARGE, _NO_RECHARGE = range(8, len(_WORDS))
_USAGE = ("days_since_use", "usual_gap", "days_used", "tenure_days", "days_used_last_30", "days_used_last_120")
_MONTHS = ("beta", "zero_months", "months_to_threshold")
_PURCHASES = ("days_since_purchase", "usual_purchase_gap", "purchase_days")
_SPENDING = ("money_last_month", "money_3_months", "count_3_months")
_READ = {
    service: (*_USAGE, *_MONTHS, *_PURCHASES, *(f"{channel}_{name}" for name in _SPENDING))
    for service, channel in ((Service.VOD, "rental"), (Service.PREPAID, "recharge"))
}
_ONE = re.compile(r"\b(1 (?:day|month))s")

NO_SIGN = -1


class Reasons(NamedTuple):
    """Each subscriber's signs, the strongest first. They are put into words only when they are read."""

    service: Service
    signs: np.ndarray  # int[row, MOST]: a place in `_WORDS`, and then its two numbers in 16 bits each

    def to_list(self) -> list[list[str]]:
        return [[_sentence(self.service, sign) for sign in own if sign != NO_SIGN] for own in self.signs.tolist()]

    def to_series(self) -> pl.Series:
        """Sentences repeat a great deal, so each distinct one is written once and then gathered."""
        is_sign = self.signs != NO_SIGN
        distinct, places = np.unique(self.signs[is_sign], return_inverse=True)
        sentences = Text.of(_sentence(self.service, sign) for sign in distinct.tolist())
        return sentences.take(places).to_lists(is_sign.sum(axis=1), "reasons")


def reasons_of(service: Service, snapshots: Iterable[Snapshot]) -> Reasons:
    blocks = [np.zeros((0, MOST), np.int64)]
    for seen in snapshots:
        blocks.append(np.full((len(seen), MOST), NO_SIGN))
        values, room = seen.select(_READ[service]), np.empty((len(_WORDS), 3))
        _find_signs(values, in_play(seen.status), service is Service.PREPAID, room, blocks[-1])
    return Reasons(service, np.concatenate(blocks))


@lru_cache(maxsize=1 << 14)
def _sentence(service: Service, sign: int) -> str:
    """
    >>> _sentence(Service.PREPAID, _OVERDUE << 32 | 11 << 16 | 1), _sentence(Service.VOD, _SILENT << 32 | 1 << 16)
    ('no usage for 11 days; usually every day', 'no rental for 1 day')
    """
    use = "rental" if service == Service.VOD else "usage"
    sentence = _ONE.sub(r"\1", _WORDS[sign >> 32].format(sign >> 16 & 0xFFFF, sign & 0xFFFF, use=use))
    return sentence.removesuffix("1") + "day" if sentence.endswith("every 1") else sentence


def is_slowing(seen: Features) -> np.ndarray:
    lately = seen["days_used_last_30"]
    return _is_slowing(lately, _usual_days_a_month(lately, seen["days_used_last_120"], seen["tenure_days"]))


@formula
def _is_slowing(lately: np.ndarray, usually: np.ndarray) -> np.ndarray:
    return (usually >= 3) & (lately <= np.float32(0.6) * usually)


@formula
def _usual_days_a_month(last_30: np.ndarray, last_120: np.ndarray, tenure: np.ndarray) -> np.ndarray:
    """Over the 90 days before the last 30."""
    months = (tenure - np.float32(29)) / np.float32(30)
    return (last_120 - last_30) / np.minimum(np.maximum(months, np.float32(1)), np.float32(3))


@kernel
def _find_signs(seen: np.ndarray, plays: np.ndarray, recharges: bool, found: np.ndarray, signs: np.ndarray) -> None:
    """`seen` has the features of `_READ`. `found` is room for each sign's strength and its two numbers."""
    for row in range(len(signs)):
        _usage_signs(found, seen[0, row], seen[1, row], seen[2, row], seen[3, row], seen[4, row], seen[5, row])
        _month_signs(found, seen[6, row], seen[7, row], seen[8, row], plays[row])
        _recharge_signs(found, seen[9, row], seen[10, row], seen[11, row], recharges)
        _spending_sign(found, seen[9, row], seen[12, row], seen[13, row], seen[14, row])
        for rank in range(MOST if seen[2, row] > 0 else 0):
            best = 0
            for sign in range(1, len(found)):
                best = sign if found[sign, 0] > found[best, 0] else best
            if found[best, 0] > 0:
                signs[row, rank] = best << 32 | int(np.rint(found[best, 1])) << 16 | int(np.rint(found[best, 2]))
                found[best, 0] = 0


@inlined
def _note(found: np.ndarray, sign: int, applies: bool, strength: float, first: float, second: float) -> None:
    found[sign, 0], found[sign, 1], found[sign, 2] = strength if applies else 0, first, second


@inlined
def _usage_signs(found: np.ndarray, silence: Any, gap: Any, days: Any, tenure: Any, lately: Any, last_120: Any) -> None:
    overdue, usually = _is_overdue(silence, gap), _usual_days_a_month(lately, last_120, tenure)
    _note(found, _OVERDUE, overdue, 3 + silence / max(gap, 1), silence, gap)
    _note(found, _SILENT, not overdue and silence >= QUIET_DAYS, min(silence / 20, 3), silence, 0)
    _note(found, _SLOWING, _is_slowing(lately, usually), 3 - 2 * lately / max(usually, 1), lately, usually)
    _note(found, _FEW_DAYS, days <= 3, 2.5 - days / 2, days, 0)
    _note(found, _RARE, not overdue and days > 3 and gap >= 21, 0.9, gap, 0)
    _note(found, _NEW, 0 < tenure <= 45, 0.8, tenure, 0)


@inlined
def _month_signs(found: np.ndarray, beta: float, zero_months: float, months_left: float, plays: bool) -> None:
    _note(found, _WAS_SILENT, beta > 0, 0.3, beta, 0)
    _note(found, _NEAR, plays and months_left == 1 and zero_months > 0, 1.2, zero_months, 0)


@inlined
def _recharge_signs(found: np.ndarray, wait: float, gap: float, purchase_days: float, recharges: bool) -> None:
    _note(found, _LATE_RECHARGE, recharges and _is_overdue(wait, gap), 3 + wait / max(gap, 1), wait, gap)
    _note(found, _NO_RECHARGE, recharges and purchase_days == 1 and wait >= 30, 1.1, wait, 0)


@inlined
def _spending_sign(found: np.ndarray, wait: float, last_month: float, three_months: float, purchases: float) -> None:
    before = (three_months - last_month) / 2
    drop = np.float32(1 - last_month / before) if before > 0 and wait < 60 else np.float32(0)
    _note(found, _SPENDS_LESS, drop >= np.float32(0.4) and purchases >= 4, drop, 100 * drop, 0)


@inlined
def _is_overdue(wait: float, usual_gap: float) -> bool:
    """Such a sign is stronger than any other: the wait is a week or more, and half as long again as usual."""
    return usual_gap > 0 and wait >= QUIET_DAYS and wait >= 1.5 * usual_gap
