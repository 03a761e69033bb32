"""Drives one shard's triggers without Kafka."""

import json
from dataclasses import replace
from datetime import datetime

import numpy as np

from ebbwatch.models.calendar import date_of, day_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.dispatch import send
from ebbwatch.models.triggers.eligibility import Eligibility, Policy, judge
from ebbwatch.models.triggers.options import TriggerOptions
from ebbwatch.models.triggers.report import Review
from tests.support.events import accounts_of, events_of, rows_of

DAY = 86_400


class Campaign:
    """One shard with a wall clock and an open gate. Every step is stored, so it can crash at any time."""

    def __init__(self, service="prepaid", made="2024-01-01", rules=None, listed=(), **options):
        self.service, self.made = service, self.seconds(made)
        self.policy = Policy(TriggerOptions(**options), np.sort(Text.of(listed).hashes()))
        self.journal, self.entries = Journal(Engine(Shard(Service(service), rules or Rules()))), []
        self.messages, self.grounds, self.loads = [], {}, 0
        self.book.start(self.policy.options, self.made)
        self.at(made)

    @staticmethod
    def seconds(time):
        return int(datetime.fromisoformat(f"{time}T00:00Z" if len(time) == 10 else time.rstrip("Z") + "Z").timestamp())

    @property
    def engine(self):
        return self.journal.engine

    @property
    def book(self):
        return self.journal.triggers

    def at(self, time):
        self.now = self.seconds(time)
        return self.commit()

    def events(self, subscriber, *times, **fields):
        kind = {"kind": "call"} if self.service == "prepaid" else {}
        return events_of(
            self.service, [{"subscriber_id": subscriber, "time": time, **kind, **fields} for time in times]
        )

    def add(self, subscriber, *times, **fields):
        return self.take(self.events(subscriber, *times, **fields))

    def load(self, subscriber, *times, **fields):
        self.loads += 1
        return self.take(self.events(subscriber, *times, **fields).in_load(self.loads))

    def unload(self):
        assert self.engine.unload(self.loads)
        return self.commit()

    def account(self, subscriber, time, **fields):
        return self.take(accounts_of(self.service, [{"subscriber_id": subscriber, "time": time, **fields}]))

    def take(self, events):
        self.engine.add(events, self.now // DAY)
        return self.commit()

    def close(self, date, now=None):
        """By default, at six on the next morning."""
        self.now = self.seconds(now) if now else self.seconds(date) + 30 * 3600
        self.commit().engine.close(day_of(datetime.fromisoformat(date).date()))
        return self.commit()

    def forget(self, subscriber):
        self.engine.forget({int(Text.of([subscriber]).hashes()[0]): self.now})
        return self.commit()

    def review(self, date, approved):
        reviews = {day_of(datetime.fromisoformat(date).date()): Review(self.now, approved)}
        self.policy = replace(self.policy, reviews=reviews)
        return self

    def verdicts(self):
        cases = judge(self.engine, self.book, self.policy)
        return dict(zip(self.engine.shard.ids(cases.rows), map(Eligibility, cases.eligibility), strict=True))

    def send(self):
        """Returns the new messages."""
        before, cases = len(self.messages), judge(self.engine, self.book, self.policy)
        refused = cases.take(cases.eligibility >= Eligibility.EXPIRED)
        self.book.candidates.drop(refused.rows, refused.records["type"])
        self.book.candidates.sleep(*cases.sleepers())
        send(self.engine, self.book, cases.that_are(Eligibility.READY), self.policy.options)
        return self.commit().messages[before:]

    def live_through(self, first, last, events_on=lambda day: ()):
        """Day after day: its events, its close, and the triggers of the next morning, which it yields."""
        for day in range(self.seconds(first) // DAY, self.seconds(last) // DAY + 1):
            self.now = (day + 1) * DAY
            if len(events := events_on(day)):
                self.commit().take(events)
            yield from (message for message in self.close(str(date_of(day))).send() if "rule" in message)

    def commit(self):
        *others, triggers = self.engine.take_outputs()
        self.messages += [json.loads(line) for rows in triggers for line in rows.json().to_list()]
        self.grounds |= {row["id"]: row for frames in others for row in rows_of(frames)}
        if self.journal.needs_base:
            self.entries = [b"".join(self.journal.base())]
        else:
            self.entries.append(b"".join(self.journal.delta()))
        self.book.now = self.now
        return self

    def crash(self):
        self.journal = Journal.restore(self.entries[0])
        for entry in self.entries[1:]:
            self.journal.apply(entry)
        self.journal.resume().triggers.start(self.policy.options, self.made)
        return self.commit()

    @property
    def causes(self):
        return [message["cause"] for message in self.messages if message["type"] == "cancelled"]


def leaver(**options):
    """`a` is silent from April on, so they are at risk once it closes."""
    return Campaign(**options).add("a", "2024-02-10", "2024-03-10").close("2024-04-20")


def triggered(**options):
    campaign = leaver(**options).close("2024-04-30")
    assert len(campaign.send()) == 1
    return campaign
