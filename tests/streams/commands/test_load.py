import json
import shutil
import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from ebbwatch.models.errors import InputError
from ebbwatch.streams.cli.main import app
from ebbwatch.streams.store.loading import Sender
from tests.support.backfills import LAST_DAY, as_file, calm, rentals
from tests.support.live import CHECKOUT

DIES_AFTER_SENDING = """
import os, signal
from ebbwatch.streams.cli.main import main
from ebbwatch.streams.store.loading import Sender

async def send_and_die(self, batches, send=Sender.send):
    await send(self, batches)
    os.kill(os.getpid(), signal.SIGKILL)

Sender.send = send_and_die
main()
"""


def test_old_history_corrects_state_and_a_killed_load_holds_the_clock_until_run_again(live, tmp_path):
    rows = rentals()
    spring = [row for row in rows if row["time"].startswith(("2023-03", "2023-04"))]
    live.worker("--partitions", 1).ready()
    rest = as_file(tmp_path / "rest.csv", [row for row in rows if row not in spring])
    live.command("load", "--rentals", rest, "--as-of", "2023-11-30")
    assert ("vod", "ana", "2023-03", "churned") in [alert[:4] for alert in live.export().alerts]
    closed = live.status("vod")["as_of"]

    load = ("load", "--rentals", as_file(tmp_path / "spring.csv", spring), "--as-of", LAST_DAY)
    killed = subprocess.run([sys.executable, "-c", DIES_AFTER_SENDING, *load, *live.place], cwd=CHECKOUT)
    assert killed.returncode == -signal.SIGKILL
    (tmp_path / "elsewhere").mkdir()
    namesake = shutil.copy(rest, tmp_path / "elsewhere" / "spring.csv")
    live.command("load", "--rentals", namesake, "--as-of", LAST_DAY)
    status = live.caught_up("vod")
    assert status["as_of"] == closed and "spring.csv has not finished" in json.dumps(status["held"])

    live.command(*load)
    exported, expected = live.export(), calm(tmp_path, rows)
    assert (exported.alerts, exported.exact_profiles) == (expected.alerts, expected.exact_profiles)
    assert "vod:ana:churned:2023-03:0" in [alert["retracts"] for alert in exported.lines("churn-alerts")]
    assert live.status("vod")["held"] == []
    assert live.read("retention-triggers") == []


def test_a_load_from_standard_input_lifts_only_the_hold_of_the_same_rows(memory_live, monkeypatch):
    def load(subscriber):
        words = ["load", "--usage", "-", *memory_live.place]
        return CliRunner().invoke(app, words, input=f"subscriber_id,time\n{subscriber},2024-01-05\n").exit_code

    with monkeypatch.context() as broken:
        broken.setattr(Sender, "encode", None)
        assert load("ana") != 0
    assert load("bo") == 0
    assert "the load of standard input has not finished" in memory_live.status("prepaid")["held"][0]
    assert load("ana") == 0
    assert memory_live.status("prepaid")["held"] == []


def test_a_load_asks_before_it_sends_and_takes_the_option_that_it_prints(memory_live, tmp_path):
    (path := tmp_path / "calls.csv").write_text("msisdn,date\n+905550000001,2024-01-05\n05550000001,2024-01-06\n")
    with pytest.raises(InputError, match="--ids phone:TR"):
        memory_live.command("load", "--usage", path)
    memory_live.command("load", "--usage", path, "--ids", "phone:TR")
    assert [record["subscriber_id"] for record in memory_live.read("usage")] == ["+905550000001"] * 2
