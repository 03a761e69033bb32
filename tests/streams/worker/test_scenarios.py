"""One suite of scenarios, run through files and through Kafka. Each is a subscriber of that name."""

import json

import pytest

from tests.support.live import Live, Results, ebbwatch

AS_OF = "2024-10-15"


def months(*numbers, **fields):
    return [{"time": f"2024-{number:02d}-10", **fields} for number in numbers]


# name: (events, alerts as type and month, some columns of the profile)
RENTALS = {
    "the documented example": (
        months(1, 3, 8),
        ["at_risk 02", "at_risk 05", "churned 06", "reactivated 08"],
        {"beta": "4", "zero_months": "1", "status": "idle"},
    ),
    "a return that makes an outlier": (
        months(1, 8),
        ["at_risk 02", "churned 03", "reactivated 08"],
        {"beta": "6", "status": "outlier"},
    ),
    "a return in the open month": (
        months(7, 10),
        ["at_risk 08", "churned 09", "reactivated 10"],
        {"status": "active", "recency": "5"},
    ),
    "one silent month": (
        months(8),
        ["at_risk 09"],
        {"status": "at_risk", "length": "0", "periodicity": None},
    ),
    "a repeated id counts once but marks its month": (
        months(9, 8, 9, event_id="x", price=2),
        [],
        {"frequency": "1", "recency": "66", "status": "active"},
    ),
    "equal rows without ids are two events": (
        months(9, 9, price=1) + months(10),
        [],
        {"frequency": "3", "monetary": "1.0"},
    ),
    "a month ends in the time zone": (
        [{"time": "2024-07-31T21:01:00Z"}, {"time": "2024-07-31T23:59:00"}],
        ["at_risk 09"],
        {"length": "1"},
    ),
    "007": (months(9), [], {"frequency": "1"}),
    "7": (months(9, 10), [], {"frequency": "2", "periodicity": "0.0"}),
}
USAGE = {
    "recharges alone": (months(1, 2, kind="recharge", amount=10), [], {"status": "unused", "frequency": "2"}),
    "a received message is no return": (
        months(6, kind="CALL") + months(9, kind="sms", direction="in") + months(10, kind="data", quantity=0),
        ["at_risk 07", "churned 08"],
        {"status": "churned", "zero_months": "3", "frequency": "0", "recency": None},
    ),
    "ids count by kind": (
        months(10, kind="call", event_id="1") + months(10, kind="recharge", event_id="1", amount=5),
        [],
        {"status": "active", "frequency": "1", "monetary": "5.0"},
    ),
}
SCENARIOS = {"vod": RENTALS, "prepaid": USAGE}
ZONE = ["--timezone", "Europe/Istanbul"]


def events(scenarios):
    return [{"subscriber_id": name, **event} for name, (own, _, _) in scenarios.items() for event in own]


def files(folder):
    for name, scenarios in (("rentals", RENTALS), ("usage", USAGE)):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, events(scenarios))))
    return ["--rentals", folder / "rentals.jsonl", "--usage", folder / "usage.jsonl", "--as-of", AS_OF]


@pytest.fixture(
    scope="module",
    params=["run", *(pytest.param(way, marks=pytest.mark.servers) for way in ("load twice", "stock client"))],
)
def results(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenarios")
    if request.param == "run":
        ebbwatch("run", *files(folder), *ZONE, "--out", folder / "out")
        return Results(folder / "out")
    with Live(request.getfixturevalue("kafka").address, folder.name, folder) as live:
        if request.param == "load twice":
            live.command("load", *files(folder), "--partitions", 3)
            live.command("load", *files(folder))
        else:
            live.command("load", "--as-of", AS_OF, "--partitions", 5)
            live.send("rentals", events(RENTALS)[::-1])
            keyless = live.producer(**{"sticky.partitioning.linger.ms": 0})
            live.send("usage", map(json.dumps, events(USAGE)), keyless)
        live.worker(*ZONE, "--partitions", 2)
        return live.export()


@pytest.mark.parametrize(("service", "name"), [(service, name) for service in SCENARIOS for name in SCENARIOS[service]])
def test_the_scenario_gives_its_alerts_and_profile(results, service, name):
    _, alerts, columns = SCENARIOS[service][name]
    assert [f"{kind} {month[5:]}" for _, subscriber, month, kind, *_ in results.alerts if subscriber == name] == alerts
    [profile] = results.profiles.filter(service=service, subscriber_id=name).to_dicts()
    assert {column: profile[column] for column in columns} == columns
