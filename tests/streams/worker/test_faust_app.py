"""Fails when a private name that the worker relies on has moved in Faust or aiokafka."""

import inspect

import faust
import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.group_coordinator import GroupCoordinator
from faust.tables import TableManager
from faust.transport.consumer import ThreadDelegateConsumer
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (faust.App, "def _on_partitions_revoked("),
        (faust.App, "def _on_partitions_assigned("),
        (faust.App, "def _stop_consumer("),
        (TableManager, "self._tables_registered = "),
        (ThreadDelegateConsumer, "self._thread = "),
        (AIOKafkaConsumerThread, "def _ensure_consumer("),
        (AIOKafkaConsumer, "self._coordinator = "),
        (GroupCoordinator, "self._coordination_task = "),
    ],
)
def test_the_private_name_is_still_there(owner, name):
    assert name in inspect.getsource(owner)
