"""`--from-state`: starts the target from the source's shards and day counts, in place of its input."""

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.kafka.admin import batch_limits, ends_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import OutOfRange, Reader
from ebbwatch.streams.kafka.writer import Transactions
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.changelog import Changelog, read_journal
from ebbwatch.streams.store.erasure import erasures_of
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.routed import unseen_events


async def seed(source: Namespace, target: Namespace, today: int) -> None:
    """The source may be at work, so the order matters.

    1. Note how far its intakes are. All that they have passed is in its routed topic by then.
    2. Copy each shard, with the routed events that it has yet to read.
    3. Start the target's intakes at 1. A shard skips what it has seen, as after any restart.

    Until 3 is committed, another run does it all again: a new base replaces whatever came before.
    """
    if target.control.get(folders.REPLAY_SEEDED):
        return
    transactions = await Transactions.take_over(target.client, f"{target.name}/seeding")
    await source.progress.refresh()
    intakes = {
        key: value
        for service in Service
        for folder in (folders.intakes, folders.loaded)
        for key, value in source.progress.items(folder(service)).items()
    }
    for service in Service:
        topic = target.topics.changelog(service)
        limit = (await batch_limits(target.client, [topic]))[topic]
        for routed, end in (await ends_of(source.client, source.routed_partitions(service))).items():
            is_lost = source.register[routed.topic].times_lost  # `recover` has then sent the intakes back to the start
            journal = await _copy(source, target, service, routed, 0 if is_lost else end, today)
            changelog = Changelog(Partition(topic, routed.number))
            await transactions.commit({changelog.partition: changelog.next_entry(journal, limit)[0]}, "", {})
    writes = target.control.writes({folders.REPLAY_SEEDED: True}) | target.progress.writes(intakes)
    await transactions.commit(writes, "", {})
    await target.progress.sync()


async def _copy(
    source: Namespace, target: Namespace, service: Service, routed: Partition, end: int, today: int
) -> Journal:
    while True:
        stored = await read_journal(source, service, routed.number)
        stored = stored or Journal(Engine(Shard(service, source.rules)))
        engine, seen = _unclosed(stored.engine, target.rules), stored.checkpoint.seen
        engine.forget(erasures_of(target))
        try:
            async for records in Reader(source.client, routed, stored.checkpoint.offset).until(end):
                if records.size:
                    engine.add(unseen_events(records, seen), today)
        except OutOfRange:  # the shard's owner has stored these events meanwhile, and trimmed them
            continue
        journal = Journal(engine)
        journal.checkpoint.seen = seen
        return journal


def _unclosed(old: Engine, rules: Rules) -> Engine:
    """The same events under other rules, with nothing announced: the first close then sends every alert."""
    engine = Engine(old.shard.copy(rules, NO_DAY))
    engine.erasures = old.erasures  # else it would erase again those who have since come back
    return engine
