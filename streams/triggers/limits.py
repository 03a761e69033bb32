"""A shard's side of `max_per_day`: it bids for a part of each limit, and keeps to the quota that it gets."""

from collections import Counter

import numpy as np

from ebbwatch.models.calendar import day_at, start_of
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.eligibility import Cases
from ebbwatch.models.triggers.matching import Facts
from ebbwatch.models.triggers.options import TriggerOptions
from ebbwatch.models.triggers.quotas import MOST_BIDS, Bids, Demand, Quotas
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import as_of_day

_NOON_SECONDS = 12 * 3600


def bidder_name(service: Service, shard: int | str) -> str:
    return f"{service}/{shard}"


class DailyLimits:
    def __init__(self, namespace: Namespace, journal: Journal, number: int, options: TriggerOptions) -> None:
        self._namespace, self._engine, self._book, self._options = namespace, journal.engine, journal.triggers, options
        self._name, self._limits = bidder_name(journal.engine.shard.service, number), options.daily_limits
        self._counted: tuple[int, int] | None = None
        self._sent: Counter[str] = Counter()
        self.demand: Demand | None = None

    @property
    def today(self) -> int | None:
        """None without limits, since the day then makes no difference."""
        return day_at(self._book.now, self._namespace.rules.timezone) if self._limits else None

    @property
    def is_bidding(self) -> bool:
        return bool(self.demand and any(bids.values for bids in self.demand.by_rule.values()))

    def allow(self, cases: Cases, *, is_final: bool) -> np.ndarray:
        """Which of these cases the quotas cover. With `is_final`, they are all that the shard could send."""
        allowed, by_rule = np.ones(len(cases.rows), bool), {}
        if (today := self.today) is None:
            return allowed
        quotas, sent = self._namespace.control.get(folders.QUOTAS, Quotas()), self._sent_on(today)
        may_bid = not self._awaits_close(today, quotas)
        for label, limit in self._limits.items():
            rules = [place for place, rule in enumerate(self._options.triggers) if rule.label == label]
            places, granted = np.flatnonzero(np.isin(cases.rules, rules)), quotas.on(today, label)
            unused = max(granted.get(self._name, 0) - sent[label], 0)
            room = unused + may_bid * max(limit - sum(granted.values()), 0)
            ranked = places if room else places[:0]
            values = Facts(self._engine, cases.rows[ranked], cases.records[ranked]).at_stake
            best = np.argsort(-values, kind="stable")
            allowed[places] = False
            allowed[ranked[best[:unused]]] = True
            by_rule[label] = Bids(sent[label], values[best[: min(room, MOST_BIDS)]].tolist())
        self.demand = Demand(today, self._namespace.control.position, by_rule) if is_final else None
        return allowed

    def _awaits_close(self, today: int, quotas: Quotas) -> bool:
        """Until yesterday closes, but not past noon: what is left from then should compete with what it brings."""
        is_morning = self._book.now < start_of(today, self._namespace.rules.timezone) + _NOON_SECONDS
        is_due = any(as_of_day(self._namespace, service) == today - 2 for service in Service)
        return is_morning and is_due and quotas.day == today - 1

    def _sent_on(self, today: int) -> Counter[str]:
        """By rule."""
        sent = self._book.sent
        if self._counted != (today, len(sent)):
            self._counted = (today, len(sent))
            self._sent = sent.by_rule_since(start_of(today, self._namespace.rules.timezone))
        return self._sent
