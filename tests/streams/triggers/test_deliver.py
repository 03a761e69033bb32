"""`ebbwatch deliver` as a process, between real Kafka and an endpoint that is slow, fails and restarts."""

import json
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.streams.settings import load_settings
from tests.support.endpoint import SECRET, Crm, start_deliver
from tests.support.live import PATIENCE, eventually

ODD_ID = "Ayşe.\r\nX-Evil: 1"


def trigger(subscriber, number=0, hours=24, **fields):
    expires_at = (datetime.now(UTC) + timedelta(hours=hours)).isoformat()
    return {
        "id": f"{subscriber}:{number}",
        "subscriber_id": subscriber,
        "hold_out": False,
        "expires_at": expires_at,
    } | fields


def cancellation(subscriber, number=0):
    cancels = f"{subscriber}:{number}"
    return {"id": f"{cancels}:cancelled", "subscriber_id": subscriber, "hold_out": False, "cancels": cancels}


def status_of(live):
    return json.loads(live.command("deliver", "status", "--json"))


def owners_of_the_group(live):
    positions = (each for each in live.messages("progress") if each.key() == b"deliveries/deliver")
    return {json.loads(each.value())[1]["owner"] for each in positions}


def ids(messages):
    return [message["id"] for message in messages]


def test_nothing_is_lost_or_out_of_order_through_failures_restarts_and_a_crash(live):
    live.command("load", "--partitions", 2)
    wanted = [trigger(name, number) for number in range(3) for name in (ODD_ID, *(f"s{n}" for n in range(20)))]
    unwanted = [trigger("held", hold_out=True), trigger("old", hours=-1), trigger("back"), cancellation("back")]
    live.send("retention-triggers", [*unwanted, trigger("erased"), *wanted[:25]])
    live.command("forget", "erased")
    calls = iter(range(10**6))

    def unsteady(_):
        call = next(calls)
        time.sleep(0.4 * (call % 7 == 0))
        return 500 if call in (3, 11, 30) else 200

    with Crm(unsteady) as crm:
        first = start_deliver(live, crm, "--webhook-rate", 30)
        eventually(lambda: len(crm.accepted) > 10)
        crm.stop()
        live.send("retention-triggers", wanted[25:])
        first.wait_for_log("connection refused")
        crm.start()
        eventually(lambda: len(crm.accepted) > 30)
        first.kill()
        second = start_deliver(live, crm)
        eventually(lambda: set(ids(crm.accepted)) >= set(ids(wanted)))
        eventually(lambda: status_of(live)["counts"]["waiting"] == 0)
        assert second.stop() == 0

    live.send("retention-triggers", [trigger("unseen"), trigger("unseen too", hold_out=True)])
    assert status_of(live)["counts"]["waiting"] == 1

    firsts = list({message["id"]: message for message in crm.accepted}.values())
    assert sorted(firsts, key=lambda each: each["subscriber_id"]) == sorted(
        wanted, key=lambda each: each["subscriber_id"]
    )
    for request in crm.requests:
        assert unquote(request.headers["Idempotency-Key"]) == request.message["id"]
        assert "X-Evil" not in request.headers
    assert not any(secret in first.log + second.log for secret in (SECRET[6:], "in-the-url"))


def test_refusals_redirects_retry_after_pauses_and_a_second_process(live):
    live.command("load", "--partitions", 2)
    answers = {
        "bad": 422,
        "moved": (307, {"Location": "/elsewhere"}),
        "returns": 400,
        "busy": (429, {"Retry-After": "2"}),
    }
    with Crm(lambda message: answers.pop(message["subscriber_id"], 200)) as crm:
        first = start_deliver(live, crm)
        live.send("retention-triggers", [trigger(name) for name in ("bad", "moved", "returns")])
        eventually(lambda: len(crm.requests) == 3 and len(status_of(live)["refused"]) == 3)
        assert {"status": 307, "id": "moved:0"} in status_of(live)["refused"]

        live.send("retention-triggers", [cancellation("returns")])
        eventually(lambda: crm.accepted)
        assert "3 refused" in live.command("deliver", "resend")
        eventually(lambda: len(crm.accepted) == 3 and status_of(live)["counts"]["waiting"] == 0)
        assert sorted(ids(crm.accepted)) == ["bad:0", "moved:0", "returns:0:cancelled"]
        assert status_of(live)["refused"] == []
        assert {request.path for request in crm.requests} == {"/hooks?key=in-the-url"}

        live.send("retention-triggers", [trigger("busy")])
        eventually(lambda: len(crm.accepted) == 4)
        assert crm.requests[-1].at - crm.requests[-2].at >= 2

        now = datetime.now(UTC)
        quiet = "-".join(f"{now + timedelta(hours=hours):%H:%M}" for hours in (-1, 1))
        second = start_deliver(live, crm, "--quiet-hours", quiet)
        eventually(lambda: len(owners_of_the_group(live)) == 2)
        live.command("triggers", "pause")
        live.send("retention-triggers", [trigger("asleep"), cancellation("bad")])
        assert first.process.wait(PATIENCE) == 1
        assert "has taken over" in first.log
        live.command("triggers", "resume")
        eventually(lambda: status_of(live)["counts"]["waiting"] == 1 and "bad:0:cancelled" in ids(crm.accepted))
        time.sleep(1)
        assert second.stop() == 0
        assert "asleep:0" not in ids(crm.accepted)


@pytest.mark.parametrize(
    "given", [{"webhook_secret": "hunter2"}, {"webhook_url": "https://me:hunter2@crm/"}, {"quiet_hours": "9pm"}]
)
def test_a_bad_setting_is_refused_without_being_quoted(given):
    with pytest.raises(InputError, match="give") as refusal:
        load_settings(None, given)
    assert "hunter2" not in str(refusal.value)
