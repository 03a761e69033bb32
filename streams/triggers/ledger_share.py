"""Applies the ledger to one shard: it adopts inherited triggers, and cancels those of listed subscribers."""

import asyncio
import time

from ebbwatch.models.arrays import is_among
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.triggers.records import id_hashes
from ebbwatch.streams.store.loading import unfinished_loads
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.routed import shard_of_hashes
from ebbwatch.streams.triggers.ledger import TriggerLedger


class LedgerShare:
    def __init__(self, namespace: Namespace, journal: Journal, number: int) -> None:
        self._namespace, self._number = namespace, number
        self._shard, self._book = journal.engine.shard, journal.triggers
        self.whole = TriggerLedger.shared(namespace)
        self._version: str | None = None  # that the shard has taken in
        self._sim_changes = self._shard.sim_changes  # those that have been compared with the list

    @property
    def is_due(self) -> bool:
        has_sim_changes = len(self.whole.listed) > 0 and self._sim_changes is not self._shard.sim_changes
        return not self.whole.is_current or self._version != self.whole.version or has_sim_changes or self._must_adopt

    @property
    def _must_adopt(self) -> bool:
        """Not during a replay or a load: half of a subscriber's records could cancel a trigger that still holds."""
        return self._book.adoption.is_due and not unfinished_loads(self._namespace)

    async def catch_up(self) -> None:
        while self.is_due:
            version = (await self.whole.read()).version
            await asyncio.to_thread(self._take_in, is_new=version != self._version)
            changes = self._shard.sim_changes
            listed = changes[is_among(changes["previous"], self.whole.listed)]
            await self.whole.follow_sim_changes(listed["previous"], id_hashes(self._shard, listed["row"]))
            self._version, self._sim_changes = version, changes

    def _take_in(self, *, is_new: bool) -> None:
        book, shards, sent_before = self._book, self._namespace.shards, len(self._book.sent)
        if is_new:
            heritage = self.whole.heritage(self._shard.service)
            book.adoption.expect(heritage.share(lambda hashes: shard_of_hashes(hashes, shards) == self._number))
        if self._must_adopt:
            book.adoption.adopt(time.time())
        if is_new or len(book.sent) > sent_before:
            book.sent.block(self.whole.listed)
