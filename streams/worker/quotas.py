"""The leader's side of `max_per_day`: it raises the quotas of the shards that bid highest."""

import time

from ebbwatch.models.calendar import day_at
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.quotas import Demand, Quotas, shared
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.decisions import decided_at
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.triggers.limits import bidder_name
from ebbwatch.streams.triggers.waves import shard_reports
from ebbwatch.streams.worker.leader_task import Post

_SETTLING_SECONDS = 2  # after one service's close, for the other's


class QuotaKeeper:
    """One for both services, since a rule's limit covers both."""

    def __init__(self, namespace: Namespace, settings: Settings, post: Post) -> None:
        self._namespace, self._limits, self._post = namespace, settings.daily_limits, post

    async def step(self) -> None:
        if not self._limits:
            return
        today = day_at(time.time(), self._namespace.rules.timezone)
        quotas = self._namespace.control.get(folders.QUOTAS, Quotas())
        if not (demands := self._demands(today)) or quotas.day > today:
            return
        raised = {}
        for rule, limit in self._limits.items():
            bids = {name: demand.by_rule[rule] for name, demand in demands.items() if rule in demand.by_rule}
            raised[rule] = shared(limit, quotas.on(today, rule), bids)
        if any(own != quotas.on(today, rule) for rule, own in raised.items()):
            await self._post({folders.QUOTAS: Quotas(today, raised)}, {})

    def _demands(self, today: int) -> dict[str, Demand]:
        """Every shard's, or none if some shard's bids may be out of date."""
        namespace, demands = self._namespace, {}
        for service in Service:
            close, closed_at = namespace.control.get(key := folders.close(service)), namespace.control.offset_of(key)
            if close and abs(time.time() - close.at) < _SETTLING_SECONDS:
                return {}
            for shard, report in shard_reports(namespace, service).items():
                demand = report.demand if report.broadcast_offset >= closed_at else None
                if demand and demand.day == today and demand.control_position > decided_at(namespace):
                    demands[bidder_name(service, shard)] = demand
        return demands if len(demands) == len(Service) * namespace.shards else {}
