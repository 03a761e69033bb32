"""What `triggers preview` does: judges copies of the shards, by the rules that this command was given."""

import time
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ebbwatch.models.calendar import start_of
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.triggers.dispatch import send
from ebbwatch.models.triggers.options import TriggerOptions
from ebbwatch.models.triggers.records import RECENT_SECONDS
from ebbwatch.models.triggers.verdicts import Policy, Verdict, judge, segments_named
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.changelog import read_journal
from ebbwatch.streams.store.erasure import erasures_of
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.triggers.ledger import Ledger
from ebbwatch.streams.triggers.waves import policy_of


@dataclass
class Preview:
    triggers: list[pl.DataFrame] = field(default_factory=list)
    by_rule: Counter[int] = field(default_factory=Counter)  # by the rule's place
    held_out: int = 0
    refused: Counter[Verdict] = field(default_factory=Counter)
    unknown_segments: list[str] = field(default_factory=list)  # that rules name


async def preview(namespace: Namespace, service: Service, options: TriggerOptions, as_of: int | None) -> Preview:
    """With `as_of`, as if no more events came and that day had just closed."""
    found, ledger, now = Preview(), await Ledger(namespace).read(), time.time()
    policy = policy_of(namespace, service, options, ledger)
    if as_of is not None:
        now = max(now, start_of(as_of + 1, namespace.rules.timezone))
    for shard in range(namespace.shards):
        if (journal := await read_journal(namespace, service, shard)) and len(journal.engine.shard):
            engine, book = journal.engine, journal.triggers
            engine.forget(erasures_of(namespace))  # no worker may have followed them yet
            book.sent.expect(ledger.heritage[service])
            book.sent.adopt(engine.erasures)
            book.candidates.horizon = max(int(namespace.manifest.made), now - RECENT_SECONDS)
            if as_of is not None:
                engine.close(as_of)
            _add(found, journal, policy, now)
    found.unknown_segments = _unknown_segments(namespace, service, options)
    return found


def _add(found: Preview, journal: Journal, policy: Policy, now: float) -> None:
    engine, book = journal.engine, journal.triggers
    engine.rescore()
    cases = judge(engine, book, policy, now)
    ready = cases.ready
    send(engine, book, ready, policy.options, now)
    found.triggers += [frame for frame in book.take_messages() if "rule" in frame]
    found.by_rule.update(_counts(ready.rules))
    found.held_out += int(np.sum(book.sent.marks.records["hold_out"][ready.rows]))
    refused = _counts(cases.verdicts[cases.verdicts != Verdict.SEND])
    found.refused.update({Verdict(code): count for code, count in refused.items()})


def _counts(codes: np.ndarray) -> dict[int, int]:
    distinct, counts = np.unique(codes, return_counts=True)
    return dict(zip(distinct.tolist(), counts.tolist(), strict=True))


def _unknown_segments(namespace: Namespace, service: Service, options: TriggerOptions) -> list[str]:
    stored = namespace.control.get(folders.segment_model(service))
    if not stored or "triggers" not in options.model_fields_set:
        return []
    model = SegmentModel.from_dict(stored)
    names = {
        name
        for rule in options.triggers
        if rule.service in (None, service)
        for name in (*(rule.segment or ()), *(rule.from_segment or ()))
    }
    return sorted(name for name in names if not model.names.keys() & segments_named([name], model))
