"""Asks the broker in the background, so that metrics and health never wait for it."""

import asyncio
import time
from contextlib import suppress

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.admin import committed_ends_of
from ebbwatch.streams.kafka.client import Client
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.serving.web.recent import RecentCounts
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.counts import counts_of
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import unread

MODELS = ("segments", "genres", "risk")

_BEAT_SECONDS = 1.0
_LOST_SECONDS = 5.0


class BrokerProbe:
    """While the broker is lost, the lag stays as it was last seen."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self.lag: dict[Service, int] = {}
        self._heard_at = -_LOST_SECONDS
        self.recent = {service.value: RecentCounts() for service in Service}
        self._posted: dict[tuple[Service, str], tuple[int, float]] = {}  # a model's offset and Unix time

    @property
    def broker_is_up(self) -> bool:
        return time.monotonic() - self._heard_at < _LOST_SECONDS

    def model_ages(self, service: Service) -> dict[str, float]:
        """Seconds since the leader posted each model that is in use."""
        posted = ((name, self._posted.get((service, name))) for name in MODELS)
        return {name: max(time.time() - at[1], 0) for name, at in posted if at}

    async def run(self) -> None:
        while True:
            with self._namespace.client.fork() as client, suppress(EbbwatchError, TimeoutError):
                while True:
                    async with asyncio.timeout(_LOST_SECONDS):
                        await self._beat(client)
                    await asyncio.sleep(_BEAT_SECONDS)
            await asyncio.sleep(_BEAT_SECONDS)

    async def _beat(self, client: Client) -> None:
        namespace = self._namespace
        for service in Service:
            counts = counts_of(namespace, service)
            self.recent[service].note(time.monotonic(), counts["accepted"], counts["rejected"])
        for service in Service:
            topics = await client.partitions_of(namespace.input_topics(service))
            ends = await committed_ends_of(client, [each for found in topics.values() for each in found])
            self.lag[service], self._heard_at = unread(namespace, service, ends), time.monotonic()
            await self._date_models(client, service)

    async def _date_models(self, client: Client, service: Service) -> None:
        control = self._namespace.control
        for name in MODELS:
            key = folders.broadcast(service)[name]
            if not control.get(key):
                self._posted.pop((service, name), None)
            elif self._posted.get((service, name), [None])[0] != (offset := control.offset_of(key)):
                records = await Reader(client, control.partition, offset).fetch(wait_seconds=0)
                if records.size:
                    self._posted[service, name] = (offset, int(records.milliseconds[0]) / 1000)
