"""Feeds a namespace with a simulated operator: their history up to now, and then live events."""

import asyncio
import time
from collections.abc import Callable, Container, Iterator
from dataclasses import asdict, dataclass

import polars as pl

from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.clock.holes import USUAL_DAYS
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.records import json_fields
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.streams.codecs.json_lines import json_rows
from ebbwatch.streams.kafka.admin import ends_of
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Key
from ebbwatch.streams.store.loading import Sender, clock_held
from ebbwatch.streams.store.namespace import Namespace

_TICK_SECONDS = 0.1
_NOTE_SECONDS = 5
_PATIENCE_SECONDS = 30


async def adopt_scenario(namespace: Namespace, asked: Scenario, options: Container[str]) -> Scenario:
    """A namespace holds one simulated operator and nothing else. It refuses other values of the command's `options`."""
    stored = namespace.control.get(folders.SCENARIO)
    if stored is None:
        partitions = [each for service in Service for each in await namespace.input_partitions(service)]
        if any((await ends_of(namespace.client, partitions)).values()):
            raise InputError(
                f"namespace {namespace.name} holds events that were not simulated. Give another --namespace."
            )
        await namespace.control.put({folders.SCENARIO: asdict(asked)})
        await namespace.control.sync()
        return asked
    stored = asdict(Scenario(**stored))
    for name, value in asdict(asked).items():
        if name in options and value != stored[name]:
            raise InputError(
                f"namespace {namespace.name} simulates an operator with --{name} {stored[name]}, "
                f"not {value}. Give the same, or another --namespace."
            )
    return Scenario(**stored)


@dataclass
class _Flow:
    """One service's events. The control topic holds the Unix time up to which they have been sent."""

    feed: Feed
    sender: Sender
    accounts: Sender
    sent: int = 0
    usual_rate: float = 0.0  # a second, at the end of the history

    @property
    def key(self) -> Key[float]:
        return folders.SIMULATED_UNTIL[self.feed.service]

    async def send_history(self, since: float, until: float) -> None:
        chunks = self._history(since, until)
        while (batches := await asyncio.to_thread(next, chunks, None)) is not None:
            await self.sender.send(batches)
        await self._send_accounts(since, until)

    async def send_live(self, since: float, until: float, rate: float) -> None:
        if len(events := self.feed.live(since, until, max(rate, self.usual_rate))):
            await self.sender.send(self._encoded(events))
        await self._send_accounts(since, until)

    async def _send_accounts(self, since: float, until: float) -> None:
        if self.feed.scenario.accounts and len(records := self.feed.accounts(since, until)):
            await self.accounts.send(_encode(self.accounts, records))

    def _history(self, since: float, until: float) -> Iterator[dict[Partition, list[Batch]]]:
        lately = USUAL_DAYS * SECONDS_A_DAY
        for chunk in self.feed.history(until):
            seconds = chunk["time"].dt.epoch("s")
            self.usual_rate += int((seconds >= until - lately).sum()) / lately
            if len(unsent := chunk.filter(seconds >= since)):
                yield self._encoded(unsent)

    def _encoded(self, events: pl.DataFrame) -> dict[Partition, list[Batch]]:
        self.sent += len(events)
        return _encode(self.sender, events)


def _encode(sender: Sender, frame: pl.DataFrame) -> dict[Partition, list[Batch]]:
    return sender.encode(Text.from_series(frame["subscriber_id"]), json_rows(json_fields(frame)))


async def feed_namespace(
    namespace: Namespace, feeds: list[Feed], rate: float, seconds: float | None, say: Callable[[str], None]
) -> None:
    """A restart sends only the history of the time that it missed, so nothing doubles and no hole opens."""
    with namespace.client.fork() as client:
        client.patience_seconds = _PATIENCE_SECONDS
        accounts = await Sender.to(namespace.topics.accounts, client)
        flows = [_Flow(feed, await Sender.to(namespace.topics.input(feed.service), client), accounts) for feed in feeds]
        now = time.time()
        async with clock_held(namespace, ["the simulated history"], {flow.key: now for flow in flows}):
            for flow in flows:
                await flow.send_history(namespace.control.get(flow.key, 0), now)
        for flow in flows:
            why = ", the history's own pace, since less would look like a hole" * (flow.usual_rate > rate)
            topic, actual = namespace.topics.input(flow.feed.service), max(rate, flow.usual_rate)
            say(f"Sent {flow.sent:,} events of simulated history to {topic}. Now {actual:g} a second{why}.")
        await _go_live(namespace, flows, rate, float("inf") if seconds is None else seconds)


async def _go_live(namespace: Namespace, flows: list[_Flow], rate: float, seconds: float) -> None:
    since = noted_at = time.time()
    end = since + seconds
    while since < end:
        await asyncio.sleep(since + _TICK_SECONDS - time.time())
        until = max(since, min(time.time(), since + 1, end))
        for flow in flows:
            await flow.send_live(since, until, rate)
        since = until
        if since - noted_at > _NOTE_SECONDS or since == end:
            await namespace.control.put({flow.key: since for flow in flows})
            noted_at = since
