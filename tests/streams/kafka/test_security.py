import os
import subprocess
from pathlib import Path

import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.streams.kafka.errors import BrokerError
from tests.support.live import CHECKOUT, EBBWATCH, Live, Results, ebbwatch, eventually
from tests.support.secure import KEY_PASSWORD, PASSWORD, USER, add_scram_user, secure_cluster

CA = ["--ssl-ca-location", "ca.pem"]
CERTIFICATE = [*CA, "--ssl-certificate-location", "client.pem", "--ssl-key-location", "client.key"]
LOGIN = ["--sasl-username", USER]
WAYS = {
    "TLS": ("TLS", CA),
    "mutual TLS": ("MUTUAL", CERTIFICATE),
    "PLAIN": ("LOGIN", [*CA, *LOGIN]),
    "SCRAM-SHA-256": ("LOGIN", [*CA, *LOGIN, "--sasl-mechanism", "scram-sha-256"]),
    "SCRAM-SHA-512": ("LOGIN", [*CA, *LOGIN, "--sasl-mechanism", "SCRAM-SHA-512"]),
    "PLAIN without TLS": ("BARE", [*LOGIN, "--security-protocol", "SASL_PLAINTEXT"]),
}
WRONG = "not-the-s3cret"

pytestmark = pytest.mark.servers


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with secure_cluster(tmp_path_factory.mktemp("secure")) as cluster:
        add_scram_user(cluster)
        yield cluster


@pytest.fixture
def connect(broker, namespace, tmp_path, monkeypatch):
    """A driver whose commands and workers all use one listener."""

    def driver(listener, options, password=PASSWORD):
        monkeypatch.setenv("EBBWATCH_SSL_KEY_PASSWORD", KEY_PASSWORD)
        if USER in options:
            monkeypatch.setenv("EBBWATCH_SASL_PASSWORD", password)
        live = Live(broker.address_of(listener), namespace, tmp_path)
        live.place += [str(broker.folder / word) if word.endswith((".pem", ".key")) else word for word in options]
        return live

    return driver


@pytest.fixture
def rentals(tmp_path):
    path = tmp_path / "rentals.csv"
    path.write_text("subscriber_id,time\na,2024-01-05\nb,2024-01-06\nb,2024-02-06\nb,2024-03-30\n")
    return ["--rentals", path, "--as-of", "2024-03-31"]


@pytest.mark.parametrize("way", ["mutual TLS", "SCRAM-SHA-512"])
def test_a_worker_does_the_whole_job_over_a_secure_listener_and_shows_no_secret(connect, rentals, way):
    with connect(*WAYS[way]) as live:
        worker = live.worker("--log-level", "debug")
        live.command("load", *rentals)
        exported = live.export()
        shown = live.command("status") + live.command("status", "--json") + live.command("model", "show")
        shown += live.command("tail", "--from-start", "--no-follow") + live.command("release")
        shown += Path(f"/proc/{worker.process.pid}/cmdline").read_text() if Path("/proc").exists() else ""
        assert worker.stop() == 0

    ebbwatch("run", *rentals, "--out", live.folder / "run")
    assert exported.alerts == Results(live.folder / "run").alerts != []
    assert "s3cret" not in shown + worker.log


def test_the_training_process_logs_in_as_its_worker_does(connect, tmp_path):
    path = tmp_path / "short.csv"
    path.write_text("subscriber_id,time\n" + "".join(f"{n % 200},2024-01-{1 + n % 28:02}\n" for n in range(2000)))
    with connect(*WAYS["PLAIN"]) as live:
        live.worker()
        live.command("load", "--rentals", path, "--as-of", "2024-01-31")
        outcome = eventually(lambda: live.status("vod")["risk_outcome"])
    assert outcome.startswith("no model after 2024-01 closed: a risk model needs 4 closed months")


@pytest.mark.parametrize("way", WAYS)
def test_commands_connect_in_every_way(connect, rentals, way):
    live = connect(*WAYS[way])
    live.command("load", *rentals)
    assert live.status("vod")["lag"] == 4


@pytest.mark.parametrize(
    ("listener", "options", "cause"),
    [
        ("LOGIN", [*CA, *LOGIN], "refused the user name or password"),
        ("LOGIN", [*CA, *LOGIN, "--sasl-mechanism", "SCRAM-SHA-256"], "refused the user name or password"),
        ("TLS", ["--ssl-ca-location", "other-ca.pem"], "its certificate is not trusted"),
        ("MUTUAL", CA, "client certificate"),
        ("MUTUAL", [*CA, "--ssl-certificate-location", "stranger.pem"], "client certificate"),
        ("TLS", [], "speaks TLS, not plain text"),
        ("PLAINTEXT", CA, "if plain text, --security-protocol PLAINTEXT"),
        ("LOGIN", CA, "If it wants a login"),
        ("TLS", [*CA, *LOGIN], "takes no SASL login"),
        ("BARE", LOGIN, "If this port has no TLS"),
        ("BARE", [*WAYS["PLAIN without TLS"][1], "--sasl-mechanism", "SCRAM-SHA-256"], "SASL mechanism"),
    ],
)
def test_a_refusal_names_its_likely_cause(connect, listener, options, cause):
    with pytest.raises(BrokerError, match=cause) as refused:
        connect(listener, options, password=WRONG).command("status")
    assert "s3cret" not in str(refused.value)


@pytest.mark.parametrize("command", [["status"], ["worker"]])
def test_a_wrong_password_ends_a_process_with_one_line_and_status_1(connect, command):
    live = connect(*WAYS["PLAIN without TLS"], password=WRONG)
    done = subprocess.run(
        [*EBBWATCH, *command, *live.place], cwd=CHECKOUT, env=os.environ, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "refused the user name or password" in done.stderr
    assert "s3cret" not in done.stderr


def test_a_key_that_cannot_be_opened_is_bad_usage(connect, monkeypatch):
    live = connect(*WAYS["mutual TLS"])
    monkeypatch.setenv("EBBWATCH_SSL_KEY_PASSWORD", WRONG)
    with pytest.raises(InputError, match="with its key and password") as refused:
        live.command("status")
    assert "s3cret" not in str(refused.value)
