"""The shards' triggers as last committed, for commands. No worker is needed."""

import time
from collections.abc import AsyncIterator

from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.store.changelog import read_journal
from ebbwatch.streams.store.erasure import erasures_of
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.triggers.ledger import TriggerLedger


async def shard_copies(namespace: Namespace, service: Service, ledger: TriggerLedger) -> AsyncIterator[Journal]:
    """One at a time, with the erasures and inherited triggers that no worker may have applied yet."""
    for shard in range(namespace.shards if namespace.has_rules else 0):
        if (journal := await read_journal(namespace, service, shard)) and len(journal.engine.shard):
            journal.engine.forget(erasures_of(namespace))
            journal.triggers.adoption.expect(ledger.heritage(service))
            journal.triggers.adoption.adopt(time.time())
            yield journal
