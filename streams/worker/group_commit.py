"""Lets a worker's shards commit their live changes in one transaction, under a transactional id that they share.

A shard may use that id only after it has named it in a commit under its own. So its next owner, who fences the
shard's own id first, always finds the name, and fences that id too. The shards that stay then name a new one.
"""

import asyncio
import uuid
from collections import defaultdict
from typing import NamedTuple

from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import BrokerError
from ebbwatch.streams.kafka.writer import Transactions, Writes
from ebbwatch.streams.store.compacted_table import CompactedTable, Key


class _Share(NamedTuple):
    named: Transactions
    writes: dict[Partition, list[Batch]]
    outcome: asyncio.Future[bool]


class GroupCommit:
    """The worker's side. Shares that come while it commits go into the next transaction."""

    def __init__(self, client: Client, namespace_name: str) -> None:
        self._client, self._prefix = client, f"{namespace_name}/shared/"
        self._transactions: Transactions | None = None
        self._opening = asyncio.Lock()
        self._shares: asyncio.Queue[_Share] = asyncio.Queue()

    async def current(self) -> Transactions:
        """An id is taken over once, before any shard can name it. So one that has been fenced stays fenced."""
        async with self._opening:
            if self._transactions is None:
                self._transactions = await Transactions.take_over(self._client, self._prefix + uuid.uuid4().hex)
            return self._transactions

    async def commit(self, named: Transactions, writes: dict[Partition, list[Batch]]) -> bool:
        """False if nothing was written. Raises if that cannot be known."""
        self._shares.put_nowait(share := _Share(named, writes, asyncio.Future()))
        return await share.outcome

    async def run(self) -> None:
        with self._client:
            while True:
                shares = [await self._shares.get(), *(self._shares.get_nowait() for _ in range(self._shares.qsize()))]
                valid = [share for share in shares if share.named is self._transactions]
                _tell([share for share in shares if share.named is not self._transactions], outcome=False)
                try:
                    _tell(valid, bool(valid) and await self._commit(valid))
                except Exception as error:
                    _tell(valid, error)

    async def _commit(self, shares: list[_Share]) -> bool:
        transactions, writes = shares[0].named, defaultdict[Partition, list[Batch]](list)
        for share in shares:
            for partition, batches in share.writes.items():
                writes[partition] += batches
        try:
            await transactions.commit(writes, "", {})
        except Exception as error:
            self._transactions = None
            if transactions.may_have_committed or not isinstance(error, BrokerError):
                raise
            await Transactions.take_over(self._client, transactions.name)  # aborts what it has left open
            return False
        return True


def _tell(shares: list[_Share], outcome: bool | Exception) -> None:
    for share in (share for share in shares if not share.outcome.cancelled()):
        if isinstance(outcome, Exception):
            share.outcome.set_exception(outcome)
        else:
            share.outcome.set_result(outcome)


class GroupMember:
    """A shard's side."""

    def __init__(self, group: GroupCommit, own: Transactions, progress: CompactedTable, key: Key[str]) -> None:
        self._group, self._own, self._progress, self._key = group, own, progress, key
        self._named: Transactions | None = None

    async def fence_last_owner(self, client: Client) -> None:
        if name := self._progress.get(self._key):
            await Transactions.take_over(client, name)

    async def commit(self, writes: Writes) -> None:
        batches = {partition: list(each) for partition, each in writes.items()}
        if not (self._named and await self._group.commit(self._named, batches)):
            self._named = await self._group.current()
            await self._own.commit(batches | self._progress.writes({self._key: self._named.name}), "", {})
