"""Signs of leaving, in plain words. Each is a fact about the subscriber, set against their own habit."""

import re
from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.risk.features import Features, Snapshot, in_play

MOST = 3
QUIET_DAYS = 7
"""A shorter silence is no sign of anything."""

_ONE = re.compile(r"\b(1 (?:day|month))s")


class _Sign(NamedTuple):
    """`{}` in the words stands for each number in turn. A strength of 0 means that it does not apply."""

    words: str
    strength: np.ndarray
    numbers: tuple[np.ndarray, ...]  # one or two, each under 65,536


def reasons_of(service: Service, snapshots: Iterable[Snapshot]) -> pl.Series:
    blocks = [_worded(service, seen) for seen in snapshots]
    return reduce(pl.Series.append, blocks) if blocks else pl.Series("reasons", [], pl.List(pl.String))


def _worded(service: Service, seen: Snapshot) -> pl.Series:
    """Sentences repeat a great deal, so each distinct one is written once and then gathered."""
    signs = _usage_signs(service, seen) + _money_signs(service, seen)
    strengths = np.array([sign.strength for sign in signs], float).T * (seen["days_used"] > 0)[:, None]
    sizes = np.minimum((strengths > 0).sum(axis=1), MOST)
    rows, ranks = (np.arange(MOST) < sizes[:, None]).nonzero()
    best = (-strengths).argsort(axis=1, kind="stable")[rows, ranks]
    numbers = np.array([(sign.numbers[0], sign.numbers[-1]) for sign in signs])[best, :, rows]
    first, second = np.rint(numbers).astype(np.int64).T
    keys, places = np.unique(best << 32 | first << 16 | second, return_inverse=True)
    sentences = [_sentence(signs[key >> 32].words, key >> 16 & 0xFFFF, key & 0xFFFF) for key in keys.tolist()]
    return Text.of(sentences).take(places).to_lists(sizes, "reasons")


@lru_cache(maxsize=1 << 14)
def _sentence(words: str, *numbers: int) -> str:
    """
    >>> _sentence("no usage for {} days; usually every {}", 11, 1), _sentence("silent for {} months", 1, 1)
    ('no usage for 11 days; usually every day', 'silent for 1 month')
    """
    sentence = _ONE.sub(r"\1", words.format(*numbers))
    return sentence.removesuffix("1") + "day" if sentence.endswith("every 1") else sentence


def is_slowing(seen: Features) -> np.ndarray:
    usually = _usual_days_a_month(seen)
    return (usually >= 3) & (seen["days_used_last_30"] <= 0.6 * usually)


def _usual_days_a_month(seen: Features) -> np.ndarray:
    """Over the 90 days before the last 30."""
    return (seen["days_used_last_120"] - seen["days_used_last_30"]) / np.clip((seen["tenure_days"] - 29) / 30, 1, 3)


def _usage_signs(service: Service, seen: Snapshot) -> list[_Sign]:
    use = "rental" if service == Service.VOD else "usage"
    silence, gap, days, tenure = (seen[name] for name in ("days_since_use", "usual_gap", "days_used", "tenure_days"))
    lately, usually = seen["days_used_last_30"], _usual_days_a_month(seen)
    overdue, last_month = _overdue(silence, gap), (seen["months_to_threshold"] == 1) & in_play(seen.status)
    return [
        _Sign(f"no {use} for {{}} days; usually every {{}}", overdue, (silence, gap)),
        _Sign(
            f"no {use} for {{}} days",
            (overdue == 0) * (silence >= QUIET_DAYS) * np.minimum(silence / 20, 3),
            (silence,),
        ),
        _Sign(
            "active on {} of the last 30 days; usually {}",
            is_slowing(seen) * (3 - 2 * lately / np.maximum(usually, 1)),
            (lately, usually),
        ),
        _Sign("active on only {} days so far", (days <= 3) * (2.5 - days / 2), (days,)),
        _Sign("active only about every {} days", (days > 3) * (gap >= 21) * (overdue == 0) * 0.9, (gap,)),
        _Sign("new: first seen {} days ago", (tenure > 0) * (tenure <= 45) * 0.8, (tenure,)),
        _Sign("has gone silent for {} months before", (seen["beta"] > 0) * 0.3, (seen["beta"],)),
        _Sign(
            "{} months without usage, one short of the threshold",
            last_month * (seen["zero_months"] > 0) * 1.2,
            (seen["zero_months"],),
        ),
    ]


def _money_signs(service: Service, seen: Snapshot) -> list[_Sign]:
    channel = "rental" if service == Service.VOD else "recharge"
    last = seen[f"{channel}_money_last_month"]
    before = (seen[f"{channel}_money_3_months"] - last) / 2
    drop = np.where((before > 0) & (seen["days_since_purchase"] < 60), 1 - last / np.maximum(before, 1e-9), 0)
    steady = (drop >= 0.4) & (seen[f"{channel}_count_3_months"] >= 4)
    signs = [_Sign("spending last month was {}% below the two before", steady * drop, (100 * drop,))]
    if service == Service.PREPAID:
        wait, gap, recharges = seen["days_since_purchase"], seen["usual_purchase_gap"], seen["purchase_days"]
        signs += [
            _Sign("no recharge for {} days; usually every {}", _overdue(wait, gap), (wait, gap)),
            _Sign("no recharge for {} days", (recharges == 1) * (wait >= 30) * 1.1, (wait,)),
        ]
    return signs


def _overdue(wait: np.ndarray, usual_gap: np.ndarray) -> np.ndarray:
    """Above every other sign, once the wait is a week or more and half as long again as usual."""
    late = (usual_gap > 0) & (wait >= QUIET_DAYS) & (wait >= 1.5 * usual_gap)
    return late * (3 + wait / np.maximum(usual_gap, 1))
