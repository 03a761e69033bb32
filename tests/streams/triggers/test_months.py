"""A campaign lives through several months on Kafka, with crashes. The endpoint must get what a plain reference says."""

import json
import random
from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple

from ebbwatch.models.events.text import Text
from ebbwatch.models.triggers.arms import is_held_out
from tests.support.endpoint import Crm, start_deliver
from tests.support.live import eventually
from tests.support.shifted import MovedClock

RULES = """
hold_out = 0.2
triggers = [
  { type = "churned", action = "win_back" },
  { type = "at_risk", name = "offer", variants = { discount = 1, free_data = 1 } },
  { type = "reactivated", action = "welcome_back" },
  { type = "inactive", days = 25, action = "nudge" },
]
"""
MADE = date(date.today().year - 1, 6, 20)  # always the same months, and recent enough for the topics' retention
MORNINGS = [MADE + timedelta(6 * number) for number in range(1, 19)]
ALPHA, MAX_BETA = 2, 4


def lives():
    """By subscriber: the days of their calls. Half of them stop on some day, and some of those come back."""
    draw, found = random.Random(0), {}
    for number in range(60):
        stops = MADE + timedelta(draw.randint(-70, 50) if number % 2 else 999)
        returns = stops + timedelta(draw.choice([30, 50, 100, 999]))
        days = (MADE + timedelta(offset) for offset in range(-150, 110) if draw.random() < 0.4)
        found[f"s{number}"] = [day for day in days if not stops <= day < returns]
    return found


def month_of(day):
    return 12 * day.year + day.month - 1


def first_of(month):
    return date(month // 12, month % 12 + 1, 1)


class Sending(NamedTuple):
    rule: str
    happened: date
    silent_since: date | None
    sent: date


def occasions(days, today):
    """What is true of a subscriber on this morning, in the order of the rules."""
    months = sorted(set(map(month_of, days)))
    gaps = [later - earlier - 1 for earlier, later in pairwise(months)]
    beta, zero_months = max(gaps, default=0), max(month_of(today) - 1 - months[-1], 0)
    for rule, threshold in (("win_back", ALPHA + beta), ("offer", ALPHA + beta - 1)):
        if zero_months == threshold and beta <= MAX_BETA:
            yield Sending(rule, today.replace(day=1), first_of(months[-1] + 1), today)
    for place, gap in enumerate(gaps):
        if zero_months == 0 and gap >= ALPHA + max(gaps[:place], default=0):
            yield Sending("welcome_back", min(day for day in days if month_of(day) == months[place + 1]), None, today)
    yield Sending("nudge", days[-1] + timedelta(26), days[-1] + timedelta(1), today)


def reference(all_days):
    """One subscriber's messages, each with its morning."""
    past, is_open = [], False
    for today in MORNINGS:
        days = [day for day in all_days if day < today]
        if is_open and past[-1].silent_since and days[-1] >= past[-1].silent_since:
            is_open = False
            yield today, "returned"
        for new in occasions(days, today):
            is_recent = new.happened > MADE and 0 <= (today - new.happened).days < 14
            if is_recent and all((today - old.sent).days >= (90 if old.rule == new.rule else 7) for old in past):
                yield from [(today, "replaced")] * is_open + [(today, new.rule)]
                past, is_open = [*past, new], True


def test_the_endpoint_gets_what_the_reference_says_through_months_and_crashes(live, tmp_path):
    calls, clock = lives(), MovedClock(tmp_path / "clock")
    expected = {who: list(reference(days)) for who, days in calls.items()}
    held_out = {who for who, is_out in zip(calls, is_held_out(Text.of(calls).hashes(), 0.2), strict=True) if is_out}
    (rules := tmp_path / "rules.toml").write_text(RULES)

    def start_worker():
        options = ("--partitions", 2, "--alpha", ALPHA, "--max-beta", MAX_BETA, "--no-retrain")
        return live.worker("--config", rules, *options, program=clock.program)

    def load(since, today):
        rows = [f"{who},{day},call" for who, days in calls.items() for day in days if since <= day < today]
        (file := tmp_path / f"{today}.csv").write_text("\n".join(["subscriber_id,time,kind", *rows]))
        live.command("load", "--usage", file, "--as-of", today - timedelta(1))

    def received():
        found = defaultdict(list)
        for message in {each["id"]: each for each in crm.accepted}.values():
            found[message["subscriber_id"]].append(message.get("rule") or message["cause"])
        return found

    def due_by(today):
        due = {who: [what for day, what in own if day <= today] for who, own in expected.items() if who not in held_out}
        return {who: own for who, own in due.items() if own}

    def triggers_on_topic():
        triggers = (each for each in live.read("retention-triggers") if "rule" in each)
        return sorted(
            (each["subscriber_id"], each["sent_at"][:10], each["rule"], each["hold_out"]) for each in triggers
        )

    def triggers_by(today):
        return sorted(
            (who, str(day), what, who in held_out)
            for who, own in expected.items()
            for day, what in own
            if day <= today and what not in ("returned", "replaced")
        )

    flaky = random.Random(0)
    with Crm(lambda _: 503 if flaky.random() < 0.03 else 200) as crm:
        crm.verify = lambda body, _: json.loads(body)  # the library would refuse a signature of months ago
        clock.move_to(datetime.combine(MADE, time(8), UTC))
        worker = start_worker().ready()
        load(date.min, MADE)
        deliverer = start_deliver(live, crm, program=clock.program)
        for number, (before, today) in enumerate(pairwise([MADE, *MORNINGS])):
            live.command("triggers", "pause")  # so that nothing goes between the jump in time and its events
            clock.move_to(datetime.combine(today, time(8), UTC))
            load(before, today)
            live.caught_up()
            live.command("triggers", "resume")
            if number in (1, 11):
                worker.kill()
                worker = start_worker()
            if number == 7:
                crm.stop()
                live.caught_up()
                deliverer.kill()
                crm.start()
                deliverer = start_deliver(live, crm, program=clock.program)
            live.caught_up()
            eventually(lambda today=today: len(triggers_on_topic()) >= len(triggers_by(today)))
            assert triggers_on_topic() == triggers_by(today), today
            eventually(lambda today=today: sum(map(len, received().values())) >= sum(map(len, due_by(today).values())))
            assert received() == due_by(today), today

    kinds = {what for own in expected.values() for _, what in own}
    assert kinds == {"nudge", "offer", "win_back", "welcome_back", "returned", "replaced"}
    assert {is_out for *_, is_out in triggers_on_topic()} == {True, False}
    results = json.loads(live.command("triggers", "results", "--json"))["comparisons"]
    posted = {each["id"] for each in crm.accepted if "rule" in each}
    assert sum(each["contacted"]["triggers"] + each["unfinished"] for each in results) == len(posted)
