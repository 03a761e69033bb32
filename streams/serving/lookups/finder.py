"""Answers from the nearest current source: this worker, the shard's owner, Redis, or the changelog."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

import aiohttp

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.triggers.arms import is_held_out
from ebbwatch.streams.inputs.id_lists import typed_ids
from ebbwatch.streams.results.profiles import Profile, Ranking, by_falling_risk, profiles_with_id, riskiest_profiles
from ebbwatch.streams.serving.lookups.explanation import explained
from ebbwatch.streams.serving.lookups.owners import incarnation, owner_url
from ebbwatch.streams.serving.lookups.store import RedisDown, Store, opened_store
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.changelog import read_engine
from ebbwatch.streams.store.erasure import erased_at, erasures_of
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.routed import shard_of
from ebbwatch.streams.triggers.waves import hold_out_share

if TYPE_CHECKING:
    from ebbwatch.streams.worker.table import ProfileTable

Tables = Mapping[Service, "ProfileTable"]

_OWNER_TIMEOUT = aiohttp.ClientTimeout(total=3, sock_connect=1)


class ProfileQuery(NamedTuple):
    """A query's fields are also the parameters with which a shard's owner is asked."""

    id: str

    def ask_table(self, table: "ProfileTable", shard: int) -> list[Profile]:
        return [profile] if (profile := table.get(self.id)) else []

    def ask_engine(self, engine: Engine) -> list[Profile]:
        return profiles_with_id(engine, self.id)


class RiskiestQuery(NamedTuple):
    limit: int
    by: Ranking

    def ask_table(self, table: "ProfileTable", shard: int) -> list[Profile]:
        return self.ask_engine(table.shards[shard].engine)

    def ask_engine(self, engine: Engine) -> list[Profile]:
        return riskiest_profiles(engine, self.limit, self.by)


Query = ProfileQuery | RiskiestQuery


class Finder:
    def __init__(self, namespace: Namespace, tables: Tables, http: aiohttp.ClientSession, store: Store | None) -> None:
        self.store, self._namespace, self._tables, self._http = store, namespace, tables, http
        self._restoring = asyncio.Lock()  # one copy of a shard in memory at a time

    async def profiles(self, subscriber: str, services: Iterable[Service]) -> list[Profile]:
        """One for each service that knows the id, in any of its spellings."""
        [subscriber] = typed_ids([subscriber], self._namespace.ids)
        found = await asyncio.gather(*(self._profile(service, subscriber) for service in services))
        held_out = bool(is_held_out(Text.of([subscriber]).hashes(), hold_out_share(self._namespace))[0])
        return [
            {"triggers": [], **explained(profile), "hold_out": held_out} for profiles in found for profile in profiles
        ]

    async def riskiest(self, count: int, services: Iterable[Service], by: Ranking = "risk") -> list[Profile]:
        found = await asyncio.gather(*(self._riskiest(service, RiskiestQuery(count, by)) for service in services))
        return by_falling_risk([profile for profiles in found for profile in profiles], by)[:count]

    async def from_memory(self, service: Service, shard: int, query: Query) -> list[Profile] | None:
        """Like the other sources, it gives None where it cannot tell."""
        if self._owns(service, shard):
            table = self._tables[service]
            state = table.shards[shard]
            with suppress(TimeoutError, KeyError):  # the shard may leave this worker meanwhile
                found = await state.read_committed(lambda: query.ask_table(table, shard))
                return found if table.shards.get(shard) is state else None
        return None

    def _owns(self, service: Service, shard: int) -> bool:
        return service in self._tables and shard in self._tables[service].shards

    async def _profile(self, service: Service, subscriber: str) -> list[Profile]:
        name, query = Text.of([subscriber]), ProfileQuery(subscriber)
        shard = int(shard_of(name, self._namespace.shards)[0])
        if (found := await self._from_workers(service, shard, query)) is not None:
            return found
        if self.store and erased_at(self._namespace, int(name.hashes()[0])) < 0:
            with suppress(RedisDown):
                if await self.store.is_current(service, [shard], incarnation(self._namespace)):
                    return await self.store.profiles(service, [subscriber])
        return await self._from_changelog(service, shard, query)

    async def _riskiest(self, service: Service, query: RiskiestQuery) -> list[Profile]:
        if not self._namespace.control.get(folders.risk_model(service)):
            return []
        shards = range(self._namespace.shards)
        answers = await asyncio.gather(*(self._from_workers(service, shard, query) for shard in shards))
        if self.store and None in answers:
            with suppress(RedisDown):
                if await self.store.is_current(service, shards, incarnation(self._namespace)):
                    return await self.store.riskiest(service, *query)
        found = []
        for shard, answer in enumerate(answers):
            found += await self._from_changelog(service, shard, query) if answer is None else answer
        return found

    async def _from_workers(self, service: Service, shard: int, query: Query) -> list[Profile] | None:
        """An owner answers from its memory or not at all, so no query is passed on twice."""
        if self._owns(service, shard):
            return await self.from_memory(service, shard, query)
        if url := owner_url(self._namespace, service, shard):
            parameters = query._asdict() | {"made": incarnation(self._namespace)}
            with suppress(aiohttp.ClientError, TimeoutError, ValueError):
                path = f"{url}/api/shards/{service}/{shard}"
                async with self._http.get(path, params=parameters, allow_redirects=False) as response:
                    return await response.json() if response.status == 200 else None
        return None

    async def _from_changelog(self, service: Service, shard: int, query: Query) -> list[Profile]:
        async with self._restoring:
            if (engine := await read_engine(self._namespace, service, shard)) is None:
                return []
            await asyncio.to_thread(engine.forget, erasures_of(self._namespace))
            return await asyncio.to_thread(query.ask_engine, engine)


@asynccontextmanager
async def opened_finder(settings: Settings, namespace: Namespace, tables: Tables) -> AsyncIterator[Finder]:
    token = settings.web_token
    headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}
    async with (
        opened_store(settings) as store,
        aiohttp.ClientSession(headers=headers, timeout=_OWNER_TIMEOUT) as http,
    ):
        yield Finder(namespace, tables, http, store)
