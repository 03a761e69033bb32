"""`--from-state`: starts the target from the source's shards and day counts, in place of its input."""

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.commands.shard_copies import copy_of_shard
from ebbwatch.streams.kafka.admin import batch_limits, ends_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.writer import Transactions
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.changelog import Changelog
from ebbwatch.streams.store.namespace import Namespace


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
            journal = _unclosed(
                await copy_of_shard(source, service, routed, 0 if is_lost else end, today), target.rules
            )
            changelog = Changelog(Partition(topic, routed.number))
            await transactions.commit({changelog.partition: changelog.next_entry(journal, limit)[0]}, "", {})
    writes = target.control.writes({folders.REPLAY_SEEDED: True}) | target.progress.writes(intakes)
    await transactions.commit(writes, "", {})
    await target.progress.sync()


def _unclosed(old: Journal, rules: Rules) -> Journal:
    """The same events under other rules, with nothing announced: the first close then sends every alert."""
    journal = Journal(Engine(old.engine.shard.copy(rules, NO_DAY)))
    journal.engine.erasures = old.engine.erasures  # else it would erase again those who have since come back
    journal.checkpoint.seen, journal.checkpoint.loads = old.checkpoint.seen, old.checkpoint.loads
    return journal
