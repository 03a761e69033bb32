"""The months and cohorts equal what the plain reference gives when it is asked afresh at every month's end."""

from collections import Counter
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbwatch.models.calendar import day_of
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.movements import Movements
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from tests.support.events import accounts_of, events_of
from tests.support.reference import churn, is_usage, month_number, month_text

DAYS = st.integers(0, 500).map(lambda days: date(2021, 9, 1) + timedelta(days))
EVENTS = st.fixed_dictionaries(
    {
        "subscriber_id": st.sampled_from("abcd"),
        "time": DAYS.map(str),
        "kind": st.sampled_from(["call", "call", "recharge"]),
        "amount": st.integers(1, 50),
    }
)


def movements(events, as_of, accounts=(), **rules):
    shard = Shard(Service.PREPAID, Rules(**rules))
    shard.add(events_of("prepaid", events), 0)
    if accounts:
        shard.add(accounts_of("prepaid", accounts), 0)
    return Movements([shard], day_of(as_of))


def end_of(month):
    return date.fromisoformat(f"{month_text(month + 1)}-01") - timedelta(1)


def one_month(own, month, alpha, max_beta):
    """What one subscriber adds to a month's row."""
    end = end_of(month)
    known = [event | {"day": day} for event in own if (day := date.fromisoformat(event["time"])) <= end]
    days = [event["day"] for event in known if is_usage(event)]
    spent = [(month_number(event["day"]), event["amount"]) for event in known if event["kind"] == "recharge"]
    row = Counter(revenue=sum(amount for when, amount in spent if when == month))
    if days:
        used = set(map(month_number, days))
        (status, _, _), alerts = churn(used, end, alpha, max_beta)
        row.update(kind for when, kind, _, _ in alerts if when == month_text(month) and kind != "at_risk")
        row.update({"new": min(used) == month, "closing": status != "churned"})
        row.update({status.replace("outlier", "outliers"): status != "churned"})
        row.update({f"silent_{silence}d": (end - max(days)).days >= silence for silence in (30, 60, 90)})
        row["revenue_lost"] = row["churned"] * sum(amount for _, amount in spent) / (max(used) - min(used) + 1)
        row.update({("subscribers", min(used)): 1, ("active", min(used)): month in used})
        row["revenue", min(used)] = row["revenue"]
    return row


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(EVENTS, min_size=1, max_size=30), DAYS, st.integers(1, 3), st.integers(0, 5))
def test_months_and_cohorts_equal_the_reference(events, as_of, alpha, max_beta):
    found = movements(events, as_of, alpha=alpha, max_beta=max_beta)
    months, cohorts, opening, outliers = [], [], 0, 0
    for month in range(month_number(date(2021, 9, 1)), month_number(as_of + timedelta(1))):
        row = Counter()
        for subscriber in "abcd":
            row.update(
                one_month([each for each in events if each["subscriber_id"] == subscriber], month, alpha, max_beta)
            )
        if months or row["new"] or row["revenue"]:
            bases = {"churn_rate": opening, "judged_churn_rate": opening - outliers}
            rates = {name: row["churned"] / base if base else None for name, base in bases.items()}
            own = {"month": month_text(month), "opening": opening, **rates}
            months.append({name: own.get(name, row[name]) for name in found.months().columns})
        for first in (key[1] for key in row if key[0] == "subscribers"):
            cohorts.append(
                (month_text(first), month - first, *(row[name, first] for name in ("subscribers", "active", "revenue")))
            )
        opening, outliers = row["closing"], row["outliers"]
    assert found.months().to_dicts() == [pytest.approx(row, abs=1e-4) for row in months]
    assert found.cohorts().rows() == sorted(cohorts)


def test_the_movements_follow_accounts_and_refunds():
    def monthly(subscriber, *months, amount=10):
        return [
            {"subscriber_id": subscriber, "time": f"2024-{month:02}-05", "kind": kind, "amount": amount}
            for month in months
            for kind in ("call", "recharge")
        ]

    def account(subscriber, month, status, **more):
        return {"subscriber_id": subscriber, "time": f"2024-{month:02}-20", "status": status, **more}

    events = [
        *monthly("ported", 1, 2, amount=30),
        *monthly("gone", 1),
        *monthly("old sim", 1, 2, 3),
        *monthly("new sim", 4, 5, 6),
        *monthly("recycled", 1, 6),
        *monthly("staff", 1, 2, 3, amount=999),
        {"subscriber_id": "ported", "time": "2024-02-06", "kind": "recharge", "amount": -20},
    ]
    accounts = [
        account("ported", 2, "terminated"),
        account("gone", 5, "terminated"),  # churned in March, and does not again
        account("new sim", 3, "activated", previous_id="old sim"),
        account("recycled", 1, "terminated"),
        account("recycled", 5, "activated"),
        account("staff", 2, "excluded"),
    ]
    found = movements(events, date(2024, 6, 30), accounts)
    names = "opening new reactivated churned closing terminated sim_changes revenue revenue_lost silent_30d"
    assert found.months().select(names.split()).rows() == [
        (0, 4, 0, 1, 3, 1, 0, 60, 10, 0),
        (3, 0, 0, 1, 2, 1, 0, 20, 20, 1),
        (2, 0, 0, 1, 1, 0, 1, 10, 10, 1),
        (1, 0, 0, 0, 1, 0, 0, 10, 0, 1),
        (1, 0, 0, 0, 1, 0, 0, 10, 0, 0),
        (1, 1, 0, 0, 2, 0, 0, 20, 0, 0),
    ]
    assert found.cohorts().filter(age=0)["subscribers"].to_list() == [4, 1, 1]
