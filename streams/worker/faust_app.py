"""The Faust app: group membership, assignment, the agents and the tables.

Faust's own fetcher, commits and table recovery are off. They make Python objects for each record, and
commit state, outputs and offsets apart. Every private name of Faust that we rely on is in this file.
"""

import asyncio
import logging
from collections.abc import AsyncIterable, Callable
from pathlib import Path
from typing import Any, cast

import faust
from aiokafka.errors import KafkaError
from faust.app import BootStrategy
from faust.tables import TableManager

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.client import REQUEST_SECONDS, BrokerError, Client, Partition
from ebbwatch.streams.worker.intake import Intake
from ebbwatch.streams.worker.leader import Leader
from ebbwatch.streams.worker.shard import ShardTask
from ebbwatch.streams.worker.table import FAUST_LOG, ShardTable
from ebbwatch.streams.worker.task import Context, Fetch, PartitionTask
from ebbwatch.streams.worker.task_manager import TaskManager

log = logging.getLogger(__name__)

SESSION_SECONDS = 6.0  # the least that a default broker allows
_AGENT_CONCURRENCY = 8


class _Boot(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class _Tables(TableManager):
    logger = FAUST_LOG

    async def on_start(self) -> None:
        self._tables_registered.set()

    async def on_stop(self) -> None:
        pass


class App(faust.App):
    BootStrategy = _Boot
    logger = FAUST_LOG

    def __init__(self, context: Context, data_dir: Path) -> None:
        namespace = context.namespace
        super().__init__(
            namespace.name,
            broker=[f"kafka://{address.strip()}" for address in context.settings.broker.split(",")],
            broker_credentials=_credentials(namespace.client.security),
            broker_client_id="ebbwatch",
            broker_session_timeout=SESSION_SECONDS,
            broker_heartbeat_interval=0.5,
            broker_request_timeout=REQUEST_SECONDS,
            broker_rebalance_timeout=REQUEST_SECONDS - 10,
            consumer_metadata_max_age_ms=3000,  # how soon a new input partition is noticed
            consumer_auto_offset_reset="latest",  # for the group's own consumer, which reads nothing
            datadir=data_dir,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            TableManager=_Tables,
            Table=ShardTable,
            loop=asyncio.get_running_loop(),
        )
        self.context, self.claims = context, TaskManager(context, self._new_claim)
        self._roles: dict[str, Callable[[Client, Partition], PartitionTask]] = {
            namespace.topics.control: lambda client, partition: Leader(context, client, partition)
        }
        self.topics.add(self.topic(namespace.topics.control))
        self.flow_control.resume()
        for service in Service:
            changelog = self.topic(namespace.topics.changelog(service))
            context.tables[service] = cast(ShardTable, self.Table(service.value, changelog_topic=changelog))
            self._add_agent(f"{service}-intake", namespace.input_topics(service), Intake, service)
            self._add_agent(f"{service}-shard", [namespace.topics.routed(service)], ShardTask, service)

    def _add_agent(self, name: str, topics: list[str], claim: type[Intake | ShardTask], service: Service) -> None:
        agent: Any = self.agent(self.topic(*topics), name=name, concurrency=_AGENT_CONCURRENCY)(handle_fetches)

        def new_claim(client: Client, partition: Partition) -> PartitionTask:
            channel = next(iter(agent._actors)).stream.channel  # which all of the agent's actors share
            return claim(self.context, client, partition, service, channel.put)

        self._roles |= dict.fromkeys(topics, new_claim)

    def _new_claim(self, client: Client, partition: Partition) -> PartitionTask:
        return self._roles[partition.topic](client, partition)

    async def _on_partitions_revoked(self, revoked: Any) -> None:
        """Work goes on through a rebalance, and a shard that stays is not restored again."""

    async def _on_partitions_assigned(self, assigned: Any, generation_id: int = 0) -> None:
        if not self.context.stopping.is_set():
            self.claims.assign({Partition(*partition) for partition in assigned})

    async def _stop_consumer(self) -> None:
        """The claims have drained already."""

    async def join(self) -> None:
        try:
            await self.start()
        except KafkaError as error:
            raise BrokerError(f"cannot reach Kafka at {self.context.settings.broker}: {error}") from error

    async def stay_in_group(self) -> None:
        """aiokafka leaves the group unless it is polled, and waits for its errors to be collected."""
        thread = cast(Any, self.consumer)._thread

        async def poll() -> None:
            consumer = thread._ensure_consumer()
            if consumer._coordinator._coordination_task.done():
                raise EbbwatchError("the consumer group's coordinator has stopped; start the worker again")
            consumer.pause(*consumer.assignment())
            await consumer.getmany(timeout_ms=0)

        while True:
            await asyncio.sleep(1)
            try:
                await thread.call_thread(poll)
            except KafkaError as error:
                log.debug("the consumer group reports %r", error)


async def handle_fetches(fetches: AsyncIterable[Fetch]) -> None:
    """The agent. The claim awaits the work too, so it learns of a failure and can cancel it."""
    async for fetch in fetches:
        if not fetch.handling.cancelled():
            fetch.handling.set_result(task := asyncio.create_task(fetch.claim.handle(fetch.records)))
            await asyncio.wait([task])


def _credentials(security: dict[str, Any]) -> Any:
    context = security.get("ssl_context")
    if "sasl_mechanism" in security:
        username, password = security["sasl_plain_username"], security["sasl_plain_password"]
        return faust.SASLCredentials(
            username=username, password=password, ssl_context=context, mechanism=security["sasl_mechanism"]
        )
    return context and faust.SSLCredentials(context)
