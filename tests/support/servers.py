"""Real Apache Kafka and Redis on free loopback ports, without Docker.

`python -m tests.support.servers` starts both until interrupted; with `--fetch` it only downloads Kafka.
"""

import argparse
import atexit
import hashlib
import random
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

HOST = "127.0.0.1"
CACHE = Path(__file__).resolve().parents[2] / ".cache"
POM = Path(__file__).with_name("pom.xml")
START_SECONDS = 180
CLUSTER_ID = "ZWJid2F0Y2gtdGVzdGluZw"
SMALL_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")

QUICK_BROKER = {
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 6000,
    "log.initial.task.delay.ms": 500,
    "log.retention.check.interval.ms": 500,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
}

BROKER_LOGGING = {
    "appender.out.type": "Console",
    "appender.out.name": "out",
    "appender.out.layout.type": "PatternLayout",
    "appender.out.layout.pattern": "%d %p %c %m%n",
    "rootLogger": "WARN, out",
    "logger.server.name": "kafka.server.KafkaRaftServer",
    "logger.server.level": "INFO",
}

_ports_given = set()


def free_port():
    """A port below the range that outgoing connections take theirs from, so it is still free at a restart."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port


def maven_jars(pom):
    """The class path of a pom's dependencies, which Maven fetches once for each version of the pom."""
    folder = CACHE / f"jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        partial = tempfile.mkdtemp(dir=CACHE)
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
        run_checked(["mvn", "--batch-mode", "--quiet", "--file", pom, *goal], timeout=900)
        with suppress(OSError):  # another process was first
            Path(partial).rename(folder)
    return f"{folder}/*"


def run_checked(command, timeout=START_SECONDS):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def write_properties(path, properties):
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return path


class Server:
    """A process that appends to a log, says there when it is ready, and ends with the interpreter."""

    is_allowed = True

    def __init__(self, command, log, ready_line):
        self.command, self.log, self.ready_line = command, log, ready_line.encode()
        self.process = None
        atexit.register(self.kill)

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def launch(self):
        assert self.is_allowed, "a test that starts a server needs the mark `servers`"
        if not self.running:
            with self.log.open("ab") as log:
                self._log_start = log.tell()
                self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait_until_ready(self):
        deadline = time.monotonic() + START_SECONDS
        while self.ready_line not in (said := self.log.read_bytes()[self._log_start :]):
            if not self.running or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"no start; {self.log} ends:\n{said[-3000:].decode(errors='replace')}")
            time.sleep(0.05)

    def kill(self):
        if self.running:
            self.process.kill()
            self.process.wait()


class KafkaCluster:
    """KRaft nodes, numbered from 0, each both broker and controller. Ports and data outlive a restart.

    `extra_listeners` maps a listener's name to its protocol, such as `{"SECURE": "SASL_SSL"}`. Its key
    stores and mechanisms go in `extra_properties`, and `address_of("SECURE")` reaches it.
    """

    def __init__(
        self, folder, brokers=1, extra_properties=None, extra_listeners=None, jvm_options=SMALL_JVM, extra_classes=None
    ):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._class_path = maven_jars(POM) + (f":{extra_classes}" if extra_classes else "")
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(extra_listeners or {})}
        self._ports = [{name: free_port() for name in self._protocols} for _ in range(brokers)]
        self._properties = {**QUICK_BROKER, **self._cluster_properties(), **(extra_properties or {})}
        logging = write_properties(self.folder / "log4j2.properties", BROKER_LOGGING)
        java = ["java", *jvm_options, f"-Dlog4j2.configurationFile={logging}", "-cp", self._class_path]
        self._nodes = [
            Server([*java, "kafka.Kafka", self._format(node)], self.folder / f"{node}.log", "Server started")
            for node in range(brokers)
        ]

    @property
    def address(self):
        return self.address_of("PLAINTEXT")

    def address_of(self, listener):
        return ",".join(f"{HOST}:{ports[listener]}" for ports in self._ports)

    @property
    def pids(self):
        """The process id of each running node, by its number."""
        return {node: server.process.pid for node, server in enumerate(self._nodes) if server.running}

    def start(self):
        """Start every node that is down, and return once all serve clients."""
        for server in self._nodes:
            server.launch()
        for server in self._nodes:
            server.wait_until_ready()
        return self

    def stop(self):
        for server in self._nodes:
            server.kill()

    def kill(self, node=0):
        """As `kill -9` does."""
        self._nodes[node].kill()

    def restart(self, node=0):
        """Kill the node if it is up, and return once it serves clients again."""
        self.kill(node)
        self._nodes[node].launch()
        self._nodes[node].wait_until_ready()

    def tool(self, class_name, *args):
        """What one of Kafka's own tools, such as `org.apache.kafka.tools.TopicCommand`, prints."""
        return run_checked(["java", *SMALL_JVM, "-cp", self._class_path, class_name, *map(str, args)])

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _cluster_properties(self):
        copies = min(len(self._ports), 3)
        in_sync = max(copies - 1, 1)
        voters = (f"{node}@{HOST}:{ports['CONTROLLER']}" for node, ports in enumerate(self._ports))
        return {
            "process.roles": "broker,controller",
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "default.replication.factor": copies,
            "offsets.topic.replication.factor": copies,
            "transaction.state.log.replication.factor": copies,
            "min.insync.replicas": in_sync,
            "transaction.state.log.min.isr": in_sync,
        }

    def _format(self, node):
        """Write the node's settings, make its storage, and return the settings file."""
        listeners = ",".join(f"{name}://{HOST}:{port}" for name, port in self._ports[node].items())
        own = {"node.id": node, "log.dirs": self.folder / f"data-{node}", "listeners": listeners}
        path = write_properties(self.folder / f"{node}.properties", {**own, **self._properties})
        self.tool("kafka.tools.StorageTool", "format", "--ignore-formatted", "-t", CLUSTER_ID, "-c", path)
        return path


class RedisServer:
    """Keeps nothing on disk, so a restart empties it. `extra_arguments` go to `redis-server`."""

    def __init__(self, folder, extra_arguments=()):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}/0"
        command = ["redis-server", "--bind", HOST, "--port", self.port, "--dir", folder, "--save", ""]
        self._server = Server(
            [*map(str, [*command, *extra_arguments])],
            Path(folder) / "redis.log",
            "Ready to accept connections",
        )

    @property
    def pid(self):
        return self._server.process.pid

    def start(self):
        self._server.launch()
        self._server.wait_until_ready()
        return self

    def stop(self):
        self._server.kill()

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


def serve(brokers):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="ebbwatch-servers-") as folder,
        KafkaCluster(folder, brokers) as kafka,
        RedisServer(folder) as redis,
    ):
        print(f"--broker {kafka.address}\n--redis {redis.url}", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run Kafka and Redis on loopback until interrupted.")
    parser.add_argument("--brokers", type=int, default=1, help="nodes in the Kafka cluster")
    parser.add_argument("--fetch", action="store_true", help="only download Kafka")
    arguments = parser.parse_args()
    if arguments.fetch:
        maven_jars(POM)
    else:
        serve(arguments.brokers)
