"""Asks the broker in the background, so that metrics and health never wait for it."""

import asyncio
import logging
import time
from contextlib import suppress

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.serving.web.recent import RecentCounts
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.counts import counts_of
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.stalls import Lag, Stall, lags_of, stalls_among
from ebbwatch.streams.tasks import alongside

log = logging.getLogger(__name__)

MODELS = ("segments", "genres", "risk")

_BEAT_SECONDS = 1.0
_LOST_SECONDS = 5.0
_STALL_BEATS, _QUIET_SECONDS = 3, 60


class BrokerProbe:
    """While the broker is lost, the lag stays as it was last seen."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._lags: dict[Service, list[Lag]] = {}
        self.stalls: dict[Service, list[Stall]] = {}
        self._heard_at = -_LOST_SECONDS
        self.recent = {service.value: RecentCounts() for service in Service}
        self._logged_at = -float("inf")

    @property
    def broker_is_up(self) -> bool:
        return time.monotonic() - self._heard_at < _LOST_SECONDS

    @property
    def lag(self) -> dict[Service, int]:
        return {service: sum(lag.records for lag in lags) for service, lags in self._lags.items()}

    def model_ages(self, service: Service) -> dict[str, float]:
        """Seconds since the leader posted each model that is in use."""
        control, keys = self._namespace.control, {name: folders.broadcast(service)[name] for name in MODELS}
        return {name: max(time.time() - control.written_at(key), 0) for name, key in keys.items() if control.get(key)}

    async def run(self) -> None:
        async with alongside(self._find_stalls()):
            await self._keep_beating()

    async def _keep_beating(self) -> None:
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
            self._lags[service] = await lags_of(namespace, service, client)
            self._heard_at = time.monotonic()

    async def _find_stalls(self) -> None:
        """One counts when it is seen twice in a row: a producer's own timestamps can make a new record look old."""
        before: set[Partition] = set()
        while True:
            await asyncio.sleep(_STALL_BEATS * _BEAT_SECONDS)
            found = {service: await stalls_among(self._namespace, lags) for service, lags in list(self._lags.items())}
            self.stalls = {service: [each for each in found[service] if each.partition in before] for service in found}
            before = {each.partition for stalls in found.values() for each in stalls}
            self._log_stalls([each for stalls in self.stalls.values() for each in stalls])

    def _log_stalls(self, stalls: list[Stall]) -> None:
        if stalls and time.monotonic() - self._logged_at > _QUIET_SECONDS:
            self._logged_at = time.monotonic()
            longest = max(stalls, key=lambda stall: stall.seconds)
            log.warning("stalled: %s%s", longest, f", and so have {len(stalls) - 1} more" * (len(stalls) > 1))
