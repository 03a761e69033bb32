"""Histories for tests of the risk models, made by a real shard."""

from datetime import date
from functools import cache

import numpy as np
import pyarrow as pa

from ebbwatch.models.calendar import LAST_DAY, SECONDS_A_DAY, day_of
from ebbwatch.models.events.check import check
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.risk.fit import fit_risk_model
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard

RULES = Rules()


def day(text):
    return day_of(date.fromisoformat(text))


START, CUT, END = day("2022-01-01"), day("2023-03-17"), day("2023-12-31")


def shard_of(events, rules=RULES):
    """Prepaid events, each (subscriber, day, kind, amount)."""
    subscribers, days, kinds, amounts = zip(*events, strict=True)
    texts = {"subscriber_id": subscribers, "time": [each * SECONDS_A_DAY for each in days], "kind": kinds}
    columns = {name: Text.from_arrow(pa.array(list(map(str, column)))) for name, column in texts.items()}
    checked = check(Service.PREPAID, columns | {"amount": np.array(amounts, float)}, "UTC", LAST_DAY * SECONDS_A_DAY)
    assert not checked.causes.any()
    shard = Shard(Service.PREPAID, rules)
    shard.add(checked.events, 0)
    return shard


def calls(subscriber, *dates):
    return [(subscriber, day(each), "call", 1) for each in dates]


@cache
def operator_events(subscribers=1_000, seed=0):
    """Each joins on some day, uses the service at their own pace, and one day stops."""
    random, events = np.random.RandomState(seed), []
    for subscriber in range(subscribers):
        joins = random.randint(START, END - 30)
        stays, pace = random.exponential(250), random.lognormal(-2.3, 0.9)
        days = joins + random.uniform(0, stays, random.poisson(pace * stays) + 1).astype(int)
        kinds = random.choice(["call", "sms", "data", "recharge"], len(days))
        amounts = random.randint(1, 80, len(days)) / 4
        events += [(subscriber, *rest) for rest in zip(days.tolist(), kinds, amounts, strict=True) if rest[0] <= END]
    return events


@cache
def operator():
    return shard_of(operator_events()).history()


@cache
def operator_model(as_of=CUT):
    return fit_risk_model(operator(), RULES, as_of)
