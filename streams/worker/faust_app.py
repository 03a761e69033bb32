"""The Faust app that `topology.py` fills, set up to leave fetching and committing to us.

Faust's own fetcher, commits and table recovery are off. They make Python objects for each record, and
commit state, outputs and offsets apart. Every private name of Faust that we rely on is in this file.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import faust
from aiokafka.errors import GroupAuthorizationFailedError, KafkaError
from faust.app import BootStrategy
from faust.tables import TableManager

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.connection import REQUEST_SECONDS
from ebbwatch.streams.kafka.errors import BrokerError, NotAllowed
from ebbwatch.streams.kafka.group import never_create_topics
from ebbwatch.streams.worker.agent import PartitionAgent
from ebbwatch.streams.worker.context import WorkerContext
from ebbwatch.streams.worker.leader import Leader
from ebbwatch.streams.worker.stand_in import deserted_inputs
from ebbwatch.streams.worker.table import FAUST_LOG, ProfileTable

log = logging.getLogger(__name__)

SESSION_SECONDS = 6.0  # the least that a default broker allows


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

    def __init__(self, context: WorkerContext, data_dir: Path) -> None:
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
            Table=ProfileTable,
            Agent=PartitionAgent,
            loop=asyncio.get_running_loop(),
        )
        self.context = context
        self._leader: Leader | None = None
        self.flow_control.resume()

    if TYPE_CHECKING:

        def agent(self, channel: Any = None, **options: Any) -> Callable[[Any], Any]:
            """The body of a `PartitionAgent` takes a `PartitionStream`."""
            ...

    def profile_table(self, service: Service, changelog_topic: Any) -> ProfileTable:
        table = self.Table(service.value, changelog_topic=changelog_topic, partitions=self.context.namespace.shards)
        self.context.tables[service] = cast(ProfileTable, table)
        return self.context.tables[service]

    def is_leader(self) -> bool:
        """Faust asks this before each tick of a timer with `on_leader`."""
        return self._leader is not None

    @property
    def leader(self) -> Leader:
        assert self._leader
        return self._leader

    @contextmanager
    def led_by(self, leader: Leader) -> Iterator[None]:
        self._leader = leader
        try:
            yield
        finally:
            self._leader = None if self._leader is leader else self._leader

    async def _on_partitions_revoked(self, revoked: Any) -> None:
        """Work goes on through a rebalance, and a shard that stays is not restored again."""

    async def _on_partitions_assigned(self, assigned: Any, generation_id: int = 0) -> None:
        if not self.context.stopping.done():
            await self._assign(set(filter(self.context.namespace.uses, map(Partition._make, assigned))))

    async def _assign(self, partitions: set[Partition]) -> None:
        before, self.context.assigned = self.context.assigned or set(), partitions
        self._intake.stand_down()
        if new := partitions - before:
            log.info("taking over %d partitions", len(new))
        await self.agents.on_rebalance(cast(Any, before - partitions), cast(Any, new))

    @property
    def _intake(self) -> PartitionAgent:
        return cast(PartitionAgent, self.agents["intake"])

    async def stand_in_for_others(self) -> None:
        async for partitions in deserted_inputs(self.context):
            log.info("standing in for the owners of %d input partitions, which have stopped moving", len(partitions))
            self._intake.stand_down()
            self._intake.stand_in(partitions)

    async def drain(self, timeout_seconds: float) -> None:
        """Let the agents commit what they have handled. What is cut short, the next owner does again."""
        self.context.stopping.set_result(None)
        agents = cast(list[PartitionAgent], list(self.agents.values()))
        tasks = {share: task for agent in agents for share, task in agent.actor_tasks.items()}
        if working := [task for share, task in tasks.items() if share[0] in self.context.working]:
            await asyncio.wait(working, timeout=timeout_seconds)
        await self._assign(set())

    async def _stop_consumer(self) -> None:
        """The agents have drained already."""

    async def join(self) -> None:
        try:
            await self.start()
        except KafkaError as error:
            raise BrokerError(f"cannot reach Kafka at {self.context.settings.broker}: {error}") from error

    async def follow_inputs(self) -> None:
        """Subscribes the intake to topics that are added. Faust would take 45 s, or miss them in a rebalance."""
        namespace, inputs = self.context.namespace, cast(Any, self._intake.channel)
        while True:
            if (topics := namespace.input_topics(*Service)) != list(inputs.topics):
                inputs.topics = topics
                cast(Any, self.agents).update_topic_index()
                await self._subscribe()
            await namespace.control.moved(timeout_seconds=60)

    async def _subscribe(self) -> None:
        await self.consumer.subscribe(await cast(Any, self.topics)._update_indices())

    async def stay_in_group(self) -> None:
        """aiokafka leaves the group unless it is polled, and waits for its errors to be collected."""
        thread = cast(Any, self.consumer)._thread
        never_create_topics(thread._ensure_consumer()._client)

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
            except GroupAuthorizationFailedError:
                raise NotAllowed("Read", f"group {self.conf.id}") from None
            except KafkaError as error:
                log.debug("the consumer group reports %r", error)


def _credentials(security: dict[str, Any]) -> Any:
    context = security.get("ssl_context")
    if "sasl_mechanism" in security:
        username, password = security["sasl_plain_username"], security["sasl_plain_password"]
        return faust.SASLCredentials(
            username=username, password=password, ssl_context=context, mechanism=security["sasl_mechanism"]
        )
    return context and faust.SSLCredentials(context)
