"""A simulated operator, rewritten as four unlike topics and a catalogue, is read by the manual's own settings."""

import json
import re
from base64 import b64encode
from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from ebbwatch.models.calendar import day_of
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.records import csv_rows
from ebbwatch.models.simulation.scenario import Scenario
from tests.support import debezium
from tests.support.live import CHECKOUT, Results, ebbwatch
from tests.support.registry import RealRegistry, RegistryFront, avro_values

AS_OF = date(2024, 12, 31)
OCTETS = {"type": "record", "name": "Octets", "fields": [{"name": name, "type": "long"} for name in ("up", "down")]}


def session_schema(octets, *more_fields):
    fields = [
        *more_fields,
        {"name": "session_id", "type": "long"},
        {"name": "msisdn", "type": "string"},
        {"name": "opened_at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "octets", "type": octets},
    ]
    return {"type": "record", "name": "Session", "fields": fields}


def history(service):
    """With phone numbers for ids."""
    events = pl.concat(Feed(service, Scenario(day_of(AS_OF), subscribers=150, months=12)).history())
    return events.with_columns(subscriber_id="+90555" + pl.col("subscriber_id").str.slice(1))


def silent_at_the_end(event):
    """A copy that must not count. If it did, its subscriber would seem active."""
    return event | {"event_id": f"9{event['event_id']:0>9}", "time": event["time"].replace(2024, 12, 30)}


def call_records(usage):
    def record(event, code):
        kind = {"call": "VOICE", "sms": "SMS"}[event["kind"]] + {"in": "-MT", "out": "-MO"}[event["direction"]]
        served, started = {"msisdn": int(event["subscriber_id"])}, int(f"{event['time']:%Y%m%d%H%M%S}")
        fields = {"id": event["event_id"], "type": kind, "units": event["quantity"], "result": {"code": code}}
        return json.dumps({"served": served, "started": started, **fields})

    events = usage.filter(pl.col("kind").is_in(["call", "sms"])).to_dicts()
    return [record(event, 0) for event in events] + [record(silent_at_the_end(event), 16) for event in events[::20]]


def session_records(usage, registry):
    """The second half has a schema with another first field, which refers to a third."""
    sessions = [
        {
            "session_id": int(event["event_id"]),
            "msisdn": "0" + event["subscriber_id"][3:],
            "opened_at": event["time"],
            "octets": {"up": 0, "down": event["quantity"]},
            "cell": "north-7",
        }
        for event in usage.filter(kind="data").iter_rows(named=True)
    ]
    cell, half = {"name": "cell", "type": ["null", "string"], "default": None}, len(sessions) // 2
    first = registry.register("sessions-value", session_schema(OCTETS))
    registry.register("octets", OCTETS)
    reference = {"name": "Octets", "subject": "octets", "version": 1}
    second = registry.register("sessions-value", session_schema("Octets", cell), references=[reference])
    earlier = avro_values(first, session_schema(OCTETS), sessions[:half])
    return earlier + avro_values(second, session_schema(OCTETS, cell), sessions[half:])


def top_up_changes(usage):
    """In the envelope and schema that Debezium wrote. Some rows are mended later, and some reversed or deleted."""
    written = json.loads(debezium.WITH_SCHEMA[0].replace(b"local_time", b"created_at"))

    def row(event, **changed):
        cents = int(Decimal(str(changed.pop("amount", event["amount"]))) * 100)
        own = {"id": int(event["event_id"]), "msisdn": "00" + event["subscriber_id"][1:], **changed}
        own |= {"amount": b64encode(cents.to_bytes(4)).decode(), "created_at": int(event["time"].timestamp()) * 10**6}
        return written["payload"]["after"] | own

    changes = []
    for number, event in enumerate(usage.filter(kind="recharge").iter_rows(named=True)):
        first, slip = row(event, **[{}, {"amount": 1000}, {"status": "PENDING"}][number % 3]), silent_at_the_end(event)
        changes += [("c", None, first), ("u", first, row(event))][: 1 + bool(number % 3)]
        if number % 10 == 0:
            undone = ("d", row(slip), None) if number % 20 else ("u", row(slip), row(slip, status="REVERSED"))
            changes += [("c", None, row(slip)), undone]
    payloads = (
        written["payload"] | {"op": op, "before": before, "after": after, "ts_ns": 10**18 + at}
        for at, (op, before, after) in enumerate(changes)
    )
    return [*(json.dumps(written | {"payload": payload}) for payload in payloads), None]


def order_records(rentals):
    def record(event, state):
        order = {"order_no": event["event_id"], "customer": event["subscriber_id"], "asset": event["content_id"]}
        ordered = f"{event['time']:%d %b %Y %H:%M:%S}"
        return json.dumps(order | {"ordered": ordered, "cents": round(event["price"] * 100), "state": state})

    events = rentals.to_dicts()
    return [record(event, "paid") for event in events] + [record(silent_at_the_end(e), "failed") for e in events[::20]]


@pytest.fixture
def registry(tmp_path):
    (folder := tmp_path / "registry").mkdir()
    with RealRegistry(folder) as real:
        yield real


def test_the_manuals_sources_give_the_plain_feeds_results(live, registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rentals, usage = history(Service.VOD), history(Service.PREPAID)
    csv_rows(rentals).write_csv("rentals.csv")
    csv_rows(usage).write_csv("usage.csv")
    csv_rows(rentals).select("content_id", "genres").unique().write_csv("titles.csv")
    ebbwatch("run", "--rentals", "rentals.csv", "--usage", "usage.csv", "--as-of", AS_OF, "--no-risk", "--out", "plain")

    topics = {
        "mediation.cdr": call_records(usage),
        "gateway.sessions": [*session_records(usage, registry), b"\0\0\0\3\0unknown"],
        "billing.public.topups": top_up_changes(usage),
        "store.orders": order_records(rentals),
    }
    admin = AdminClient({"bootstrap.servers": live.address})
    for count, (name, values) in enumerate(topics.items(), 1):
        admin.create_topics([NewTopic(live.topic(name), count)])[live.topic(name)].result()
        live.send(name, values)

    shown = re.search(r"```toml\n(.*?)```", (CHECKOUT / "docs" / "sources.md").read_text(), re.DOTALL)[1]
    settings = shown.replace('topic = "', f'topic = "{live.namespace}.').replace("titles.csv", f"{tmp_path}/titles.csv")
    (tmp_path / "first.toml").write_text(settings.rpartition("[[source]]")[0])
    (tmp_path / "ebbwatch.toml").write_text(settings)
    with RegistryFront(tmp_path, registry.answer) as front:
        for name, value in front.settings.items():
            monkeypatch.setenv(f"EBBWATCH_{name.upper()}", value)
        live.worker("--config", tmp_path / "first.toml", "--partitions", 2, "--no-retrain").ready()
        live.command("sources", "apply")  # the fourth topic, while the worker runs
        live.command("load", "--as-of", AS_OF)
        found, plain = live.export(), Results(tmp_path / "plain")

    assert found.exact_profiles == plain.exact_profiles
    assert found.alerts == plain.alerts != []
    assert found.profiles["spend"].equals(plain.profiles["spend"])
    everyone = [pl.read_csv(each.folder / "rules.csv").filter(segment="all") for each in (found, plain)]
    assert everyone[0].equals(everyone[1]) and len(everyone[0])
    assert live.status("prepaid")["rejected"] == {"unknown_schema": 1}
