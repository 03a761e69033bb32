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
from ebbwatch.models.triggers.eligibility import Eligibility, Policy, judge
from ebbwatch.models.triggers.matching import segments_named, unknown_columns
from ebbwatch.models.triggers.options import TriggerOptions, TriggerRule
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.triggers.copies import shard_copies
from ebbwatch.streams.triggers.ledger import TriggerLedger
from ebbwatch.streams.triggers.waves import policy_of


@dataclass
class Preview:
    triggers: list[pl.DataFrame] = field(default_factory=list)
    by_rule: Counter[int] = field(default_factory=Counter)  # by the rule's place
    held_out: int = 0
    not_sent: Counter[Eligibility] = field(default_factory=Counter)
    unknown: list[str] = field(default_factory=list)  # the segments and columns that rules name and the service lacks


async def preview(namespace: Namespace, service: Service, options: TriggerOptions, as_of: int | None) -> Preview:
    """With `as_of`, as if no more events came and that day had just closed."""
    found, ledger, now = Preview(), await TriggerLedger(namespace).read(), time.time()
    policy = policy_of(namespace, service, options, ledger)
    lacking = []  # for each shard
    async for journal in shard_copies(namespace, service, ledger):
        journal.triggers.start(options, namespace.manifest.made)
        journal.triggers.now = now
        if as_of is not None:
            journal.triggers.now = max(now, start_of(as_of + 1, namespace.rules.timezone))
            journal.engine.close(as_of)
        _add(found, journal, policy)
        lacking.append(unknown_columns(options.triggers, journal.engine))
    if lacking and "triggers" in options.model_fields_set:
        rules = [rule for rule in options.triggers if rule.service in (None, service)]
        found.unknown += [f"segment {name!r}" for name in _unknown_segments(namespace, service, rules)]
        found.unknown += [f"column or attribute {name!r}" for name in sorted(set.intersection(*lacking))]
    return found


def _add(found: Preview, journal: Journal, policy: Policy) -> None:
    engine, book = journal.engine, journal.triggers
    engine.rescore()
    cases = judge(engine, book, policy)
    ready = cases.that_are(Eligibility.READY)
    send(engine, book, ready, policy.options)
    found.triggers += [frame for frame in book.take_messages() if "rule" in frame]
    found.by_rule.update(ready.rules.tolist())
    found.held_out += int(np.sum(book.sent.latest.records["hold_out"][ready.rows]))
    found.not_sent.update(map(Eligibility, cases.eligibility[cases.eligibility != Eligibility.READY].tolist()))


def _unknown_segments(namespace: Namespace, service: Service, rules: list[TriggerRule]) -> list[str]:
    if not (stored := namespace.control.get(folders.segment_model(service))):
        return []
    model = SegmentModel.from_dict(stored)
    names = {name for rule in rules for name in (*(rule.segment or ()), *(rule.from_segment or ()))}
    return sorted(name for name in names if not model.names.keys() & segments_named([name], model))
