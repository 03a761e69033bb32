"""Runs the Compose file's services as processes on loopback, for want of a Docker engine.

Host names become 127.0.0.1, ports become free ones, and volumes become folders. All else is as written.
"""

import os
import re
import subprocess
import sys
from collections import defaultdict

import yaml

from tests.support.live import CHECKOUT, EBBWATCH, eventually
from tests.support.servers import (
    BROKER_LOGGING,
    HOST,
    POM,
    SMALL_JVM,
    free_port,
    maven_jars,
    write_properties,
)

FILE = CHECKOUT / "docker-compose.yml"
SERVICES = yaml.safe_load(FILE.read_text())["services"]

_HOSTS = re.compile(rf"0\.0\.0\.0|\b(?:localhost|{'|'.join(SERVICES)})(?=:\d)")
_PORTS = re.compile(r"(?:^|(?<=:))(6066|6067|6379|9092|9093|19092)\b")


class Stack:
    def __init__(self, folder, variables):
        self.folder, self._variables = folder, variables
        self.ports, self.processes = defaultdict(free_port), {}
        logging = write_properties(folder / "log4j2.properties", BROKER_LOGGING)
        self._java = ["java", *SMALL_JVM, f"-Dlog4j2.configurationFile={logging}", "-cp", maven_jars(POM)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name, process in self.processes.items():
            process.kill()
            process.wait()
            print(f"== {name}\n{self.log(name)[-3000:]}")

    def up(self):
        for name, service in SERVICES.items():
            if "profiles" in service:
                continue
            for needed in service.get("depends_on", {}):
                self.wait_until_healthy(needed)
            self.start(name)
        for name, service in SERVICES.items():
            if "healthcheck" in service:
                self.wait_until_healthy(name)

    def start(self, name):
        service = SERVICES[name]
        environment = os.environ | {
            key: self._local(name, value) for key, value in service.get("environment", {}).items()
        }
        words = [self._local(name, word) for word in service.get("command", [])]
        command = [*EBBWATCH, *words] if "build" in service else words or self._broker(environment)
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(command, cwd=CHECKOUT, env=environment, stdout=log, stderr=log)

    def stop(self, name):
        """Returns the exit status."""
        self.processes[name].terminate()
        return self.processes[name].wait(int(SERVICES[name]["stop_grace_period"].removesuffix("s")))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def is_healthy(self, name):
        _, program, *words = SERVICES[name]["healthcheck"]["test"]
        stand_ins = {
            "python": [sys.executable],
            "/opt/kafka/bin/kafka-broker-api-versions.sh": [
                *self._java,
                "org.apache.kafka.tools.BrokerApiVersionsCommand",
            ],
        }
        command = [*stand_ins.get(program, [program]), *(self._local(name, word) for word in words)]
        return subprocess.run(command, capture_output=True).returncode == 0

    def wait_until_healthy(self, name):
        process = self.processes[name]
        if not getattr(process, "was_healthy", False):
            eventually(lambda: process.poll() is not None or self.is_healthy(name), 120)
            assert process.poll() is None, self.log(name)
            process.was_healthy = True

    def _broker(self, environment):
        """Kafka's own wrapper for its image turns the variables into properties, and formats the storage."""
        folder = self.folder / "kafka-config"
        folder.mkdir()
        places = [word for kind in "DMF" for word in (f"-{kind}", folder if kind == "F" else folder / "none")]
        setup = [*self._java, "kafka.docker.KafkaDockerWrapper", "setup", *places]
        done = subprocess.run(setup, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return [*self._java, "kafka.Kafka", folder / "server.properties"]

    def _local(self, name, text):
        text = re.sub(r"\$\{(\w+):-}", lambda found: self._variables.get(found[1], ""), text)
        for volume, path in (mount.split(":") for mount in SERVICES[name].get("volumes", [])):
            if text == path:
                (self.folder / volume).mkdir(exist_ok=True)
                return str(self.folder / volume)
        return _PORTS.sub(lambda found: str(self.ports[int(found[1])]), _HOSTS.sub(HOST, text))
