"""Drives one shard's triggers without Kafka."""

from datetime import datetime

import numpy as np

from ebbwatch.models.calendar import day_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.dispatch import send
from ebbwatch.models.triggers.options import TriggerOptions
from ebbwatch.models.triggers.records import RECENT_SECONDS
from ebbwatch.models.triggers.verdicts import Policy, Verdict, judge
from tests.support.events import events_of, rows_of


class Campaign:
    """One shard with a wall clock and an open gate. Every step is stored, so it can crash at any time."""

    def __init__(self, service="prepaid", made="2024-01-01", rules=None, listed=(), **options):
        self.service, self.made = service, self.seconds(made)
        self.policy = Policy(TriggerOptions(**options), np.sort(Text.of(listed).hashes()))
        self.journal, self.entries = Journal(Engine(Shard(Service(service), rules or Rules()))), []
        self.messages, self.grounds = [], {}
        self.at(made)

    @staticmethod
    def seconds(time):
        return int(datetime.fromisoformat(f"{time}T00:00Z" if len(time) == 10 else f"{time}Z").timestamp())

    @property
    def engine(self):
        return self.journal.engine

    @property
    def book(self):
        return self.journal.triggers

    def at(self, time):
        self.now = self.seconds(time)
        return self.commit()

    def add(self, subscriber, *times, **fields):
        kind = {"kind": "call"} if self.service == "prepaid" else {}
        records = [{"subscriber_id": subscriber, "time": time, **kind, **fields} for time in times]
        self.engine.add(events_of(self.service, records), self.now // 86_400)
        return self.commit()

    def close(self, date, now=None):
        """By default, at six on the next morning."""
        self.now = self.seconds(now) if now else self.seconds(date) + 30 * 3600
        self.commit().engine.close(day_of(datetime.fromisoformat(date).date()))
        return self.commit()

    def forget(self, subscriber):
        self.engine.forget({int(Text.of([subscriber]).hashes()[0]): self.now})
        return self.commit()

    def verdicts(self):
        cases = judge(self.engine, self.book, self.policy, self.now)
        return dict(zip(self.engine.shard.ids(cases.rows), map(Verdict, cases.verdicts), strict=True))

    def send(self):
        """Returns the new messages."""
        before, cases = len(self.messages), judge(self.engine, self.book, self.policy, self.now)
        send(self.engine, self.book, cases.ready, self.policy.options, self.now)
        self.book.candidates.drop(cases.rows)
        return self.commit().messages[before:]

    def commit(self):
        *others, triggers = self.engine.take_outputs()
        self.messages += rows_of(triggers)
        self.grounds |= {row["id"]: row for frames in others for row in rows_of(frames)}
        if self.engine.steps is None:
            self.entries = [b"".join(self.journal.base())]
        else:
            self.entries.append(b"".join(self.journal.delta()))
        self.book.candidates.horizon = max(self.made, self.now - RECENT_SECONDS)
        return self

    def crash(self):
        self.journal = Journal.restore(self.entries[0])
        for entry in self.entries[1:]:
            self.journal.apply(entry)
        self.journal.resume()
        return self.commit()

    @property
    def causes(self):
        return [message["cause"] for message in self.messages if message["type"] == "cancelled"]
