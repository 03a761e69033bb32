"""The JSON API. Each method answers one route with plain data."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any, cast

from aiohttp.web import Request

from ebbwatch.models.calendar import date_of, day_at
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.options import DEFAULT_WINDOW_DAYS, MOST_DAYS
from ebbwatch.streams.results.profiles import RANKS, Ranking
from ebbwatch.streams.serving.lookups.finder import Finder, ProfileQuery, Query, RiskiestQuery
from ebbwatch.streams.serving.lookups.owners import incarnation
from ebbwatch.streams.serving.status import status_of
from ebbwatch.streams.serving.web.access import Refusal
from ebbwatch.streams.serving.web.attention import problems_of
from ebbwatch.streams.serving.web.health import Health
from ebbwatch.streams.serving.web.latest import MOST_ALERTS, LatestAlerts
from ebbwatch.streams.serving.web.learned import genre_graphs, rules_of, segments_of
from ebbwatch.streams.triggers.results import counted_results, reported_results
from ebbwatch.streams.triggers.waves import trigger_status

Answer = Callable[[Request], Awaitable[Any]]

MOST_RISKIEST = 1000
_DEFAULT_LIMIT = 20


class Api:
    def __init__(self, health: Health, finder: Finder) -> None:
        self._health, self._finder, self._namespace = health, finder, health.context.namespace
        self._latest = LatestAlerts(self._namespace)
        self._asking = asyncio.Lock()  # so that many dashboards cannot crowd the worker's own requests
        self._counting = asyncio.Lock()

    def totals(self) -> dict[str, Answer]:
        """The routes that name no subscriber."""
        return {
            "/api/status": self.status,
            "/api/segments": self.segments,
            "/api/rules": self.rules,
            "/api/genres": self.genres,
            "/api/triggers": self.triggers,
            "/api/triggers/results": self.campaign_results,
        }

    def subscriber_data(self) -> dict[str, Answer]:
        return {
            "/api/profile": self.profile,
            r"/api/profile/{id:[\s\S]+}": self.profile,
            "/api/riskiest": self.riskiest,
            "/api/alerts": self.alerts,
            "/api/shards/{service:vod|prepaid}/{shard:[0-9]{1,4}}": self.shard,
        }

    async def status(self, _: Request) -> dict[str, Any]:
        self._require_broker()
        async with self._asking:
            found = await status_of(self._namespace)
        recent, grace_seconds = self._health.probe.recent, 3600 * self._health.context.settings.grace_hours
        for name, service in found["services"].items():
            service["rate"] = round(recent[name].rate, 3)
        due = date_of(day_at(time.time() - grace_seconds, self._namespace.rules.timezone) - 1)
        return found | {"problems": problems_of(found, recent, due)}

    async def segments(self, request: Request) -> dict[str, Any]:
        return {service.value: segments_of(self._namespace, service) for service in _services(request)}

    async def rules(self, request: Request) -> dict[str, Any]:
        return {"rules": [rule for each in _services(request) for rule in rules_of(self._namespace, each)]}

    async def genres(self, _: Request) -> dict[str, Any]:
        return {"groups": genre_graphs(self._namespace, Service.VOD)}

    async def triggers(self, _: Request) -> dict[str, Any]:
        return trigger_status(self._namespace)

    async def campaign_results(self, request: Request) -> dict[str, Any]:
        """The shards report them for the default window. Any other takes a copy of each shard, one at a time."""
        if (window := _number(request, "window", DEFAULT_WINDOW_DAYS, MOST_DAYS)) == DEFAULT_WINDOW_DAYS:
            return asdict(reported_results(self._namespace))
        self._require_broker()
        async with self._counting:
            return asdict(await counted_results(self._namespace, window))

    async def profile(self, request: Request) -> dict[str, Any]:
        subscriber = _subscriber(request)
        if profiles := await self._finder.profiles(subscriber, _services(request)):
            return {"subscriber_id": profiles[0]["subscriber_id"], "profiles": profiles}
        raise Refusal(404, "there is no subscriber with this id")

    async def riskiest(self, request: Request) -> dict[str, Any]:
        limit, by = _riskiest_query(request)
        return {"profiles": await self._finder.riskiest(limit, _services(request), by)}

    async def alerts(self, request: Request) -> dict[str, Any]:
        self._require_broker()
        return {"alerts": await self._latest.newest_first(_limit(request, MOST_ALERTS))}

    async def shard(self, request: Request) -> list[dict[str, Any]]:
        """For other workers and for `ebbwatch profile`. The port may have passed to another namespace."""
        service, shard = Service(request.match_info["service"]), int(request.match_info["shard"])
        if "id" in request.query:
            query: Query = ProfileQuery(_subscriber(request))
        else:
            query = _riskiest_query(request)
        is_ours = request.query.get("made") == incarnation(self._namespace)
        if not is_ours or (found := await self._finder.from_memory(service, shard, query)) is None:
            raise Refusal(421, "this worker does not hold that shard")
        return found

    def _require_broker(self) -> None:
        if not self._health.probe.broker_is_up:
            raise Refusal(503, "Kafka does not answer")


def _subscriber(request: Request) -> str:
    subscriber = request.match_info.get("id") or request.query.get("id")
    if not subscriber or subscriber != subscriber.encode(errors="replace").decode():
        raise Refusal(400, "id: give the subscriber's id, as percent-encoded UTF-8")
    return subscriber


def _services(request: Request) -> list[Service]:
    try:
        return [Service(request.query["service"])] if "service" in request.query else list(Service)
    except ValueError:
        raise Refusal(400, f"service: give {' or '.join(Service)}") from None


def _riskiest_query(request: Request) -> RiskiestQuery:
    if (by := request.query.get("by", "risk")) not in RANKS:
        raise Refusal(400, f"by: give {' or '.join(RANKS)}")
    return RiskiestQuery(_limit(request, MOST_RISKIEST), cast(Ranking, by))


def _limit(request: Request, most: int) -> int:
    return _number(request, "limit", _DEFAULT_LIMIT, most)


def _number(request: Request, name: str, default: int, most: int) -> int:
    given = request.query.get(name, str(default))
    if not (given.isdecimal() and len(given) < 10 and 0 < int(given) <= most):
        raise Refusal(400, f"{name}: give a whole number from 1 to {most}")
    return int(given)
