import json
import re
import shutil
import subprocess
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
import redis
import yaml

from tests.support.compose import FILE, SERVICES, Stack
from tests.support.endpoint import SECRET, Crm
from tests.support.live import CHECKOUT, Live, alerts_that_hold, eventually
from tests.support.servers import HOST

TOKEN = "a-token-for-this-test"


def compose():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and not subprocess.run([*command, "version"], capture_output=True).returncode:
            return command
    pytest.skip("Docker Compose is not installed")


def test_compose_accepts_the_file():
    done = subprocess.run(
        [*compose(), "--file", FILE, "--profile", "deliver", "config"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert set(yaml.safe_load(done.stdout)["services"]) == {"kafka", "redis", "worker-1", "worker-2", "feed", "deliver"}


def test_ports_are_on_loopback_and_no_secret_has_a_default():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        for name, value in service.get("environment", {}).items():
            assert value == f"${{{name}:-}}" or not re.search("TOKEN|PASSWORD", name)


def test_the_image_is_not_root_and_is_given_what_it_copies():
    lines = [line.split() for line in (CHECKOUT / "Dockerfile").read_text().splitlines() if line]
    copied = {path for word, *paths in lines if word == "COPY" for path in paths[:-1]}
    allowed = {line[1:] for line in (CHECKOUT / ".dockerignore").read_text().split("\n") if line[:1] == "!"}

    assert copied == allowed
    assert all((CHECKOUT / path).exists() for path in copied)
    assert int([rest[0] for word, *rest in lines if word == "USER"][-1]) > 0


@pytest.mark.servers
def test_the_services_work_together_as_processes(tmp_path):
    def status_after_export():
        live.export()
        return live.status()["services"]

    def ask(port, path, token=TOKEN):
        request = Request(f"http://{HOST}:{stack.ports[port]}{path}", None, {"Authorization": f"Bearer {token}"})
        with urlopen(request, timeout=30) as answer:
            return json.load(answer)

    variables = {"EBBWATCH_WEB_TOKEN": TOKEN, "EBBWATCH_WEBHOOK_SECRET": SECRET}
    with Crm() as crm, Stack(tmp_path, variables | {"EBBWATCH_WEBHOOK_URL": crm.url}) as stack:
        stack.up()
        stack.start("deliver")
        live = Live(f"{HOST}:{stack.ports[9092]}", "ebbwatch-demo", tmp_path)
        eventually(lambda: stack.log("feed").count("simulated history") == 2)
        before = status_after_export()
        assert all(each["as_of"] and each["subscribers"] == 2000 for each in before.values())
        subscriber = alerts_that_hold(live.read("churn-alerts"))[0][1]
        for port in (6066, 6067):
            assert subscriber in json.dumps(ask(port, f"/api/profile/{subscriber}"))
        with pytest.raises(HTTPError, match="401"):
            ask(6066, f"/api/profile/{subscriber}", token="another")
        eventually(redis.Redis(HOST, stack.ports[6379]).dbsize)

        assert stack.stop("feed") == 0
        stack.start("feed")
        eventually(lambda: stack.log("feed").count("simulated history") == 4)
        for name, after in status_after_export().items():
            assert (after["duplicates"], after["held"], after["rejected"]) == (0, [], {})
            assert before[name]["accepted"] < after["accepted"] < before[name]["accepted"] + 5000

        assert "refused" in live.command("deliver", "status")
        assert [stack.stop(name) for name in ("feed", "deliver", "worker-1", "worker-2")] == [0, 0, 0, 0]
        assert not stack.is_healthy("worker-1")
        assert not any(TOKEN in stack.log(name) for name in SERVICES)
