"""The copy in Redis: its keys, and all that is said to the server."""

import io
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import orjson
import polars as pl

from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.results.profiles import RANKS, Profile, Ranking
from ebbwatch.streams.settings import Settings

CALL_ROWS = 1000
"""Redis serves nobody else during a call, and Lua passes on fewer than 8,000 arguments."""

CURRENT_SECONDS = 4
_TIMEOUT_SECONDS = 3

Verdict = Literal["written", "lost", "older", "superseded", "clearing"]


class RedisDown(EbbwatchError):
    """Redis cannot be reached, or refused a command."""


class Head(NamedTuple):
    """Who writes. `write.lua` has the meanings."""

    made: str
    shard: int
    version: int
    follows: str
    stamp: str


class Parcel(NamedTuple):
    """What one call writes: profiles with a line of JSON each, and the hashes of erased ids."""

    columns: dict[str, list[Any]]
    lines: bytes

    @staticmethod
    def of_profiles(frame: pl.DataFrame) -> "Parcel":
        frame.write_ndjson(lines := io.BytesIO())
        ids = frame["subscriber_id"]
        columns = {
            "ids": ids.to_list(),
            "hashes": pl.Series(Text.from_series(ids).hashes()).cast(pl.String).to_list(),
            "ranks": [rank.to_list() for rank in frame.select(RANKS.values()).cast(pl.String)],
        }
        return Parcel(columns | {"erased": []}, lines.getvalue())

    @staticmethod
    def of_erasures(hashes: Iterable[int]) -> "Parcel":
        return Parcel({"ids": [], "ranks": [], "erased": list(map(str, hashes))}, b"")


class Store:
    def __init__(self, url: str, password: str | None, namespace: str) -> None:
        from redis.asyncio import Redis

        parts, self._namespace = urlsplit(url), namespace
        self.address = parts.netloc.rpartition("@")[2]
        tls = {"ssl_check_hostname": True} if parts.scheme == "rediss" else {}
        try:
            self._redis = Redis.from_url(
                url,
                password=password,
                protocol=2,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                **tls,
            )
            self._redis.connection_pool.make_connection()
        except Exception:
            raise InputError("--redis: an option after the URL's `?` is unknown or has a bad value") from None
        given = self._redis.connection_pool.connection_kwargs
        self._secrets = [secret for name, secret in given.items() if "password" in name and secret]
        self._write = self._redis.register_script(Path(__file__).with_name("write.lua").read_text("utf-8"))

    async def write(self, service: Service, head: Head, parcel: Parcel, leaves_current: bool) -> Verdict:
        prefix = self._prefix(service)
        keys = [prefix + key for key in ("versions", f"ids:{head.shard}", f"current:{head.shard}", *RANKS)]
        fields = head._asdict() | {"prefix": prefix, "current_seconds": CURRENT_SECONDS * leaves_current}
        with self._reaching():
            return (await self._write(keys, [orjson.dumps(fields | parcel.columns), parcel.lines])).decode()

    async def ping(self) -> None:
        with self._reaching():
            await self._redis.execute_command("PING")

    async def is_current(self, service: Service, shards: Iterable[int], made: str) -> bool:
        """Whether workers have just found nothing left to write for these shards."""
        with self._reaching():
            marks = await self._redis.mget([f"{self._prefix(service)}current:{shard}" for shard in shards])
        return set(marks) == {made.encode()}

    async def profiles(self, service: Service, subscribers: list[str]) -> list[Profile]:
        keys = [f"{self._prefix(service)}profile:{subscriber}" for subscriber in subscribers]
        with self._reaching():
            return [orjson.loads(found) for found in (await self._redis.mget(keys) if keys else []) if found]

    async def riskiest(self, service: Service, count: int, by: Ranking = "risk") -> list[Profile]:
        with self._reaching():
            ids: Any = await self._redis.zrevrange(f"{self._prefix(service)}{by}", 0, count - 1)
        found = await self.profiles(service, [subscriber.decode() for subscriber in ids])
        return [profile for profile in found if (profile["risk"] is not None if by == "risk" else profile["high_risk"])]

    async def close(self) -> None:
        await self._redis.aclose()

    def _prefix(self, service: Service) -> str:
        return f"{self._namespace}:{service}:"

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Whatever a server sends back, it stops no worker. Its words may quote the password."""
        try:
            yield
        except Exception as error:
            cause = str(error).rstrip(". ") or type(error).__name__
            for secret in self._secrets:
                cause = cause.replace(secret, "***")
            raise RedisDown(f"cannot use Redis at {self.address}: {cause}") from None


@asynccontextmanager
async def opened_store(settings: Settings) -> AsyncIterator[Store | None]:
    """None without `--redis`. It connects at its first use."""
    if not settings.redis:
        yield None
        return
    password = settings.redis_password.get_secret_value() if settings.redis_password else None
    store = Store(settings.redis.get_secret_value(), password, settings.namespace)
    try:
        yield store
    finally:
        await store.close()
