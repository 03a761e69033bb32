"""Runs the whole study, for each of the source's two churn definitions. The result is plain data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ebbwatch.models.errors import NotEnoughData
from ebbwatch.models.risk.fit import known_on
from ebbwatch.models.risk.sample import sample_of
from ebbwatch.models.risk.study.person_months import Lifetimes, PersonMonths, lifetimes_of, person_months
from ebbwatch.models.risk.study.survival import overall_curve, segment_curve
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.model import NO_SEGMENT, SegmentModel
from ebbwatch.models.state.history import History

ALPHAS = (2, 3)
MAX_SUBSCRIBERS = 20_000
MAX_ROWS = 300_000
MIN_TRAINING_CHURNERS = MIN_TRAINING_STAYS = 20


@dataclass(frozen=True)
class Subject:
    """One service's subscribers, from files or from a namespace."""

    history: History
    as_of: int
    segments: SegmentModel | None


def run_study(subject: Subject, rules: Rules, *, stratify: bool = False) -> list[dict[str, Any]]:
    """One result for each alpha. A model that cannot be fitted has a `why_not` in place of its figures."""
    history, as_of = known_on(subject.history, subject.as_of), subject.as_of
    users = np.flatnonzero(history.months.any(axis=1))
    sample = history.take(sample_of(history, rules, as_of, users, MAX_SUBSCRIBERS))
    results = []
    for alpha in sorted({*ALPHAS, rules.alpha}):
        definition = rules.model_copy(update={"alpha": alpha})
        lives = lifetimes_of(history, definition, as_of)
        rows = _sampled_rows(replace(subject, history=sample), definition)
        by_segment = _segment_curves(rows, subject.segments) if rows and subject.segments else []
        if rows and not stratify:
            rows = replace(rows, segments=np.zeros_like(rows.segments))
        curves = {"overall": overall_curve(lives), "by_segment": by_segment}
        results.append({"alpha": alpha, **_counts(lives, len(users)), **curves, **_models(rows)})
    return results


def _counts(lives: Lifetimes, users: int) -> dict[str, int]:
    studied = lives.lengths > 0
    return {
        "subscribers": int(studied.sum()),
        "churned": int(lives.churned.sum()),
        "censored": int((studied & ~lives.churned).sum()),
        "outliers": int(lives.outliers.sum()),
        "too_new": users - int((studied | lives.outliers).sum()),
        "person_months": int(lives.lengths.sum()),
    }


def _sampled_rows(sample: Subject, rules: Rules) -> PersonMonths | None:
    lengths = lifetimes_of(sample.history, rules, sample.as_of).lengths
    rows = np.flatnonzero((lengths > 0) & (np.cumsum(lengths) <= MAX_ROWS))
    return person_months(sample.history.take(rows), rules, sample.as_of, sample.segments) if len(rows) else None


def _segment_curves(rows: PersonMonths, segments: SegmentModel) -> list[dict[str, Any]]:
    names = {NO_SEGMENT: "no segment"} | segments.names
    present = np.unique(rows.segments).tolist()
    return [
        {"id": None if id_ == NO_SEGMENT else id_, "name": names[id_], **segment_curve(rows, id_)} for id_ in present
    ]


def _models(rows: PersonMonths | None) -> dict[str, Any]:
    if rows is None:
        return {"why_not": "nobody has been followed for a whole closed month"}
    held_out = rows.subscribers % 4 == 3  # the sample is in random order
    train, test = rows.where(~held_out), rows.where(held_out)
    if train.churned.sum() < MIN_TRAINING_CHURNERS or not test.churned.any():
        return {
            "why_not": f"the training subscribers have {train.churned.sum()} churners and those held out "
            f"{test.churned.sum()}, where {MIN_TRAINING_CHURNERS} and 1 are needed"
        }
    if (~train.churned).sum() < MIN_TRAINING_STAYS or test.churned.all():
        return {"why_not": "nearly everyone churns in their first month, so there is nothing to tell churners from"}

    from ebbwatch.models.risk.study.confusion import best_threshold, confusion
    from ebbwatch.models.risk.study.cox import cox_study
    from ebbwatch.models.risk.study.tree import tree_study

    silence = best_threshold(train["days_since_use"], train.churned)
    return {
        "training": _size(train),
        "held_out": _size(test),
        "cox": _attempt(cox_study, train, test),
        "tree": _attempt(tree_study, train, test),
        "baseline": confusion(test, test["days_since_use"], silence),
    }


def _size(rows: PersonMonths) -> dict[str, int]:
    return {
        "subscribers": len(np.unique(rows.subscribers)),
        "person_months": len(rows),
        "churned": int(rows.churned.sum()),
    }


def _attempt(
    study: Callable[[PersonMonths, PersonMonths], dict[str, Any]], train: PersonMonths, test: PersonMonths
) -> dict[str, Any]:
    try:
        with threadpool_limits(1, "blas"):
            return study(train, test)
    except NotEnoughData as reason:
        return {"why_not": str(reason)}
