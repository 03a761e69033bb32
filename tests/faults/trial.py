"""Feeds real workers a simulated operator, with a fault after each slice, and compares with a calm `run`."""

import json
import random
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date
from itertools import cycle, pairwise

from ebbwatch.models.calendar import date_of, day_of
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.records import json_values
from ebbwatch.models.simulation.scenario import Scenario
from tests.support.live import Results, ebbwatch
from tests.support.strict import administrator

LAST_DAY = date(2025, 12, 31)
BAD_RECORD = b"not JSON"
# Simulated months pass in seconds, so a slice that is still being sent must fall within the grace.
WORKER_OPTIONS = ["--grace-hours", 744, "--no-retrain", "--web-port", 0]
MOST_DAYS_A_SLICE = 28


class Trial:
    """Rentals come in time order, so any retraction among their alerts is a false alert. Usage comes with
    late events, repeats and corrections."""

    def __init__(self, live, cluster, seed, slices):
        self.live, self.cluster, self.chance = live, cluster, random.Random(seed)
        self.admin = administrator(live.address)
        self.workers, self.sent_usage = [], []
        self.bad_records, self.earlier_dead_letters = Counter(), 0  # by input topic; and those no longer in one
        self.next_to_lose = cycle(["control", "usage", "progress", "rentals"]).__next__
        months = min(24, slices * MOST_DAYS_A_SLICE // 31)
        scenario = Scenario(day_of(LAST_DAY), subscribers=1500, months=months, seed=seed, events=2000 * months)
        self.days = [scenario.first_day - 1 + scenario.days * (part + 1) // slices for part in range(slices)]
        feeds = {
            "rentals": Feed(Service.VOD, scenario),
            "usage": Feed(Service.PREPAID, replace(scenario, corrections=0.05)),
        }
        self.events = {
            topic: [json.loads(value) for frame in feed.history() for value in json_values(frame)]
            for topic, feed in feeds.items()
        }
        self.slices = [{topic: [] for topic in feeds} for _ in self.days]
        for topic, events in self.events.items():
            self._deal(topic, events)

    def _deal(self, topic, events):
        ends, part = [str(date_of(day)) for day in self.days], 0
        for event in events:
            while event["time"][:10] > ends[part]:
                part += 1
            later = self.chance.randrange(part, len(ends))
            is_late = topic == "usage" and self.chance.random() < 0.05
            self.slices[later if is_late else part][topic].append(event)
            if self.chance.random() < 0.02:
                self.slices[later][topic].append(event)

    def start_worker(self):
        """Each has a new, empty data directory."""
        data_dir = self.live.folder / f"data-{len(self.live.workers)}"
        self.workers.append(self.live.worker(*WORKER_OPTIONS, "--data-dir", data_dir))
        return self.workers[-1]

    def take_worker(self):
        return self.workers.pop(self.chance.randrange(len(self.workers)))

    def send_next(self, producer=None):
        """Returns the last day of the slice."""
        for topic, events in self.slices.pop(0).items():
            self.live.send(topic, [*events, BAD_RECORD], producer)
            self.bad_records[topic] += 1
            self.sent_usage += events if topic == "usage" else []
        return self.days.pop(0)

    def bad_file(self):
        """Rows that replace some that were sent, and usage by the same subscribers on the days of others."""
        chosen = self.chance.sample(self.sent_usage, min(len(self.sent_usage), 200))
        rows = [event | {"amount": 1000} for event in chosen if event["kind"] == "recharge" and not event.get("void")]
        rows += [
            {"subscriber_id": one["subscriber_id"], "time": other["time"], "event_id": f"bad {at}", "kind": "sms"}
            for at, (one, other) in enumerate(pairwise(chosen))
        ]
        rows.append({"subscriber_id": "nobody", "time": str(date_of(self.days[0])), "event_id": "bad", "kind": "sms"})
        (file := self.live.folder / f"bad-{len(self.days)}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return file

    def note_loss(self, name):
        """Without `progress`, the input is read and rejected again. A lost input topic takes its records along."""
        self.earlier_dead_letters += self.bad_records.total() if name == "progress" else self.bad_records.pop(name)

    def close(self, day):
        self.live.command("load", "--as-of", date_of(day))

    def run(self, faults):
        self.live.command("load", "--partitions", 3)
        for worker in [self.start_worker(), self.start_worker()]:
            worker.ready()
        for fault in faults:
            print(fault.__name__, flush=True)
            fault(self)
            if self.chance.random() < 0.5:
                self.live.caught_up()
            assert all(worker.process.poll() is None for worker in self.workers), "a worker has stopped"
        self.close(day_of(LAST_DAY))
        return self._compare(self.live.export(), self._calm_run())

    def _calm_run(self):
        inputs = []
        for topic, events in self.events.items():
            (file := self.live.folder / f"{topic}.jsonl").write_text("\n".join(map(json.dumps, events)))
            inputs += [f"--{topic}", file]
        ebbwatch("run", *inputs, "--as-of", LAST_DAY, "--no-risk", "--out", self.live.folder / "calm")
        return Results(self.live.folder / "calm")

    def _compare(self, found, calm):
        """Returns how many outputs of each sort were checked."""
        sent, changes = self.live.read("churn-alerts"), self.live.read("segment-changes")
        assert sorted(alert["id"] for alert in sent) == sorted(alert["id"] for alert in found.lines("churn-alerts"))
        assert found.alerts == calm.alerts
        assert found.exact_profiles == calm.exact_profiles
        assert _rental_ids(sent) == _rental_ids(calm.lines("churn-alerts"))
        letters = self.live.messages("dead-letters")
        assert len(letters) == self.earlier_dead_letters + self.bad_records.total()
        assert all(each.value() == BAD_RECORD or b"inflates" in dict(each.headers())["cause"] for each in letters)
        _check_segment_changes(changes, found.profiles)
        retractions = sum(alert["type"] == "retracted" for alert in sent)
        return Counter(alerts=len(calm.alerts), retractions=retractions, segment_changes=len(changes))


def _rental_ids(alerts):
    return sorted(alert["id"] for alert in alerts if alert["service"] == "vod")


def _check_segment_changes(changes, profiles):
    """Each starts where the subscriber's last one ended, and the last ends at the profile's segment."""
    assert len({change["id"] for change in changes}) == len(changes)
    paths = defaultdict(lambda: [None])  # a void or an unload can take a whole profile away
    for change in changes:
        path = paths[change["service"], change["subscriber_id"]]
        assert change["from"] == path[-1], change
        path.append(change["to"])
    assert all(before != after for path in paths.values() for before, after in pairwise(path))
    last = [paths[subscriber][-1] for subscriber in profiles.select("service", "subscriber_id").rows()]
    assert last == profiles["segment"].cast(int).to_list()
