"""Runs the workers and the feed, and words their outputs as they come."""

import asyncio
import sys
from collections import Counter, deque
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any

import orjson

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.streams.commands.demo.workers import two_workers
from ebbwatch.streams.commands.simulate.live import feed_namespace
from ebbwatch.streams.kafka.admin import committed_ends_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import catch_up
from ebbwatch.streams.tasks import alongside

Say = Callable[[str], None]

_TOPICS = ("churn-alerts", "risk-alerts", "segment-changes")
_LINES_A_SECOND = 3  # of each topic


async def show_live(
    namespace: Namespace, settings: Settings, scenario: Scenario, rate: float, seconds: float | None, say: Say
) -> None:
    ticker = _Ticker(namespace, say)
    async with AsyncExitStack() as stack:
        followers = [ticker.follow(*start) for start in await ticker.starts()]
        await stack.enter_async_context(alongside(*followers, ticker.run()))
        address = await stack.enter_async_context(two_workers(settings, namespace.name))
        say(f"A simulated operator in namespace {namespace.name}: none of these subscribers is real.")
        say(f"Dashboard: {address}  Ctrl-C stops.")
        await feed_namespace(namespace, [Feed(service, scenario) for service in Service], rate, seconds, say)
        await catch_up(namespace, lambda _: None)
        await asyncio.sleep(1)  # for the last outputs to be read
        ticker.flush()


class _Ticker:
    """A history gives thousands of alerts at once, so it shows the latest few and counts the rest."""

    def __init__(self, namespace: Namespace, say: Say) -> None:
        self._namespace, self._say = namespace, say
        self._latest: dict[str, deque[bytes]] = {name: deque(maxlen=_LINES_A_SECOND) for name in _TOPICS}
        self._counts: Counter[str] = Counter()

    async def starts(self) -> list[tuple[str, Partition, int]]:
        client, names = self._namespace.client, {self._namespace.topics.named(name): name for name in _TOPICS}
        partitions = [each for found in (await client.partitions_of(names)).values() for each in found]
        ends = await committed_ends_of(client, partitions)
        return [(names[partition.topic], partition, end) for partition, end in ends.items()]

    async def follow(self, name: str, partition: Partition, start: int) -> None:
        with self._namespace.client.fork() as client:
            async for records in Reader(client, partition, start).until(sys.maxsize):
                self._counts[name] += records.size
                self._latest[name] += (records.values[at] for at in range(records.size)[-_LINES_A_SECOND:])

    async def run(self) -> None:
        while True:
            await asyncio.sleep(1)
            self.flush()

    def flush(self) -> None:
        for name, latest in self._latest.items():
            for value in latest:
                self._say(_line(orjson.loads(value)))
            if more := self._counts.pop(name, 0) - len(latest):
                self._say(f"  and {more:,} more on {self._namespace.topics.named(name)}")
            latest.clear()


def _line(output: dict[str, Any]) -> str:
    who = f"{output['service']:<8}{output['subscriber_id']:<10}"
    if "type" not in output:
        return f"{who}segment      {output['from_name'] or 'none'} -> {output['to_name'] or 'none'}"
    risk = "" if output["risk"] is None else f"risk {output['risk']:.2f}"
    why = "; ".join(output["reasons"][:1])
    return f"{who}{output['type']:<13}{output.get('month') or output['day']:<12}{risk}  {why}".rstrip()
