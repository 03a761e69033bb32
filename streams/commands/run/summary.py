"""What `run` tells the person at the terminal."""

from collections.abc import Iterator

import numpy as np

from ebbwatch.models.calendar import date_of
from ebbwatch.models.clock.holes import USUAL_DAYS, Hole
from ebbwatch.models.clock.strays import STRAY_GAP_DAYS
from ebbwatch.models.printable import printable
from ebbwatch.models.segments.description import left_out_in_words
from ebbwatch.streams.commands.run.reading import ServiceInput
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.outlook import outlook_in_words

_SHORT_HOLE_DAYS = 14
MOST_NAMED = 5


def summary_of(taken: ServiceInput, findings: Findings) -> str:
    shard = taken.shard
    statuses = findings.statuses_in_words
    lines = [
        *_first_few(taken.reader.notes, "layout"),
        *taken.account_notes,
        f"{_many(taken.reader.rows, 'row')} read; {_many(shard.kept_events, 'event')} counted.",
        f"{_many(shard.listed_count, 'subscriber')}{': ' * bool(statuses)}{statuses}.",
        *_segments(findings),
        *_risk(findings),
        *findings.remarks,
        *findings.warnings,
    ]
    return "\n  ".join([f"{shard.service}, as of {date_of(taken.as_of)}", *map(printable, lines)])


def note_input(findings: Findings, taken: ServiceInput) -> None:
    """Note all that was left out or looks wrong, for the summary and the report."""
    findings.remarks += _left_out(taken)
    findings.note_rejects(taken.reader.rejected, taken.reader.rows)
    if brief := [str(hole) for hole in taken.holes if not _may_pass_for_churn(hole, taken.as_of)]:
        findings.remarks.append(f"Short holes, such as holidays leave: {'; '.join(_first_few(brief, 'hole'))}.")
    findings.warnings += _holes(taken)


def _left_out(taken: ServiceInput) -> Iterator[str]:
    if duplicates := taken.shard.duplicates:
        yield f"{_many(duplicates, 'duplicate')} of an id: repeats count once, and corrections replace or withdraw."
    for cause, count in taken.reader.rejected.most_common():
        yield f"Rejected: {_many(count, 'row')}, where {cause} (see rejected.csv)."
    if taken.strays:
        days = ", ".join(_first_few([f"{date_of(day)} ({count:,})" for day, count in taken.strays.items()], "day"))
        yield f"Left out: {_many(taken.later, 'event')} with a stray date, long after all the rest: {days}."
    elif taken.later:
        yield f"Left out: {_many(taken.later, 'later event')}, after the as-of day."


def _may_pass_for_churn(hole: Hole, as_of: int) -> bool:
    """Churn counts whole months, so a short hole matters only while it makes the latest silences look longer."""
    return hole.last_day - hole.first_day >= _SHORT_HOLE_DAYS or as_of - hole.last_day < USUAL_DAYS


def _holes(taken: ServiceInput) -> Iterator[str]:
    holes = [hole for hole in taken.holes if _may_pass_for_churn(hole, taken.as_of)]
    yield from _first_few([f"Hole: {hole}. Its silence may pass for churn." for hole in holes], "hole")
    yield from _first_few([f"Outage: {each}. Part of the input may be missing." for each in taken.outages], "outage")
    days_with_events = np.flatnonzero(taken.counts[:, : taken.as_of + 1].any(axis=0))
    if len(days_with_events) and taken.as_of - days_with_events[-1] > STRAY_GAP_DAYS:
        yield (
            f"Hole: there are no events from {date_of(days_with_events[-1] + 1)} to the as-of day, so everyone "
            f"seems to have fallen silent. If the input ends there, give --as-of {date_of(days_with_events[-1])}."
        )


def _segments(findings: Findings) -> Iterator[str]:
    found = findings.segments
    if not found["k"]:
        yield f"No segments: {findings.why_no_segments}."
        return
    yield f"{_many(found['k'], 'segment')}, leaving out {left_out_in_words(found['left_out'])}:"
    width = len(f"{max(segment['size'] for segment in found['segments']):,}")
    for segment in found["segments"]:
        yield f"  {segment['size']:>{width},}  {segment['name']}"
    yield from found["notes"]


def _risk(findings: Findings) -> Iterator[str]:
    if findings.engine.scores.model:
        yield from outlook_in_words(findings)


def _first_few(items: list[str], noun: str) -> list[str]:
    rest = len(items) - MOST_NAMED
    return [*items[:MOST_NAMED], f"and {_many(rest, f'more {noun}')}"] if rest > 0 else items


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
