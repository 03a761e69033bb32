"""One real Kafka broker and one real Redis serve the whole run. A test keeps to its own namespace."""

import uuid

import pytest

from tests.support.live import Live
from tests.support.memory_kafka import MemoryKafka
from tests.support.memory_live import MemoryLive
from tests.support.servers import KafkaCluster, RedisServer, Server


def pytest_collection_modifyitems(items):
    for item in items:
        if {"kafka", "redis_server", "page"} & set(getattr(item, "fixturenames", ())):
            item.add_marker("servers")
    # Files with servers take longest, so none of them should be left to run alone at the end. Before them go
    # the quick files that compile most kernels, so that workers start from the cache.
    slow = {item.path for item in items if item.get_closest_marker("servers")}
    items.sort(key=lambda item: 1 if item.path in slow else 0 if item.path.parent.name in ("cli", "engine") else 2)


def pytest_runtest_setup(item):
    Server.is_allowed = item.get_closest_marker("servers") is not None


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with KafkaCluster(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def memory_kafka(monkeypatch):
    return MemoryKafka().install(monkeypatch)


@pytest.fixture
def namespace():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def live(kafka, namespace, tmp_path):
    with Live(kafka.address, namespace, tmp_path) as driver:
        yield driver


@pytest.fixture
def memory_live(memory_kafka, namespace, tmp_path, monkeypatch):
    with MemoryLive(memory_kafka, namespace, tmp_path, monkeypatch) as driver:
        yield driver
