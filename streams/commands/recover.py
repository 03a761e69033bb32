"""What `recover` does: find the topics that were lost, make them again, and put back what can be."""

from collections.abc import Iterator
from dataclasses import replace

from ebbwatch.models.errors import DamagedState, EbbwatchError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.admin import MOST_BATCH_BYTES, ends_of, starts_of
from ebbwatch.streams.kafka.batch_writer import Batch, write_batches
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import TopicLost
from ebbwatch.streams.kafka.writer import Transactions, write
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.changelog import read_journal
from ebbwatch.streams.store.compacted_table import Changes, CompactedTable
from ebbwatch.streams.store.losses import has_traces, implied_topics, ledger_start
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.topic_checks import provide_topics
from ebbwatch.streams.store.topic_register import REBUILD
from ebbwatch.streams.tasks import alongside

_SPARE_OFFSETS = 10_000  # for writes that were repeated in the control topic and not in its copy
_FILLER_RECORDS = 50_000


async def recover_namespace(settings: Settings) -> list[str]:
    """Returns what was done, and what is left to do. It can be interrupted and run again."""
    with Client(settings) as client:
        namespace, lines = Namespace(client, settings.namespace), []
        if not await client.existing([namespace.topics.control]) and not await has_traces(namespace):
            raise namespace.unknown()
        await provide_topics(client, namespace.topics.control_table(), partitions=1)
        async with alongside(namespace.control.follow()):
            await namespace.control.sync()
            if not namespace.is_made:
                lines.append(await _restore_control(namespace))
            lost = await _make_lost_topics(namespace)
            async with alongside(namespace.progress.follow()):
                await namespace.progress.refresh()
                lost += await _damaged_topics(namespace, lost)
                await _accept_losses(namespace, lost)
        return [*lines, *(f"{topic}: {_consequence(namespace, topic)}" for topic in lost)]


async def _restore_control(namespace: Namespace) -> str:
    """Shards remember the offset of the last control record that they applied, so the records go in past it."""
    client, control, topics = namespace.client, namespace.control, namespace.topics
    copy, end = CompactedTable(client, topics.control_copy), 0
    if await client.existing([topics.control_copy]):
        async with alongside(copy.follow()):
            await copy.sync()
        end = (await ends_of(client, [copy.partition]))[copy.partition]
    if not copy.values(folders.MANIFESTS):
        inputs = f"--rentals-topic {topics.input(Service.VOD)} --usage-topic {topics.input(Service.PREPAID)}"
        raise EbbwatchError(
            f"{topics.control} is lost, and there is no copy of it. Start workers on a new namespace with the same "
            f"rules and `{inputs}`, and give it the erasures and the do-not-contact list again."
        )
    old_end = copy.get(folders.COPIED_FROM, 0) + end + _SPARE_OFFSETS
    await write(client, {control.partition: _filler(old_end - control.position)})
    # The manifest goes last: until it is there, the topic counts as lost.
    await write(client, {control.partition: copy.stored_batches(last=folders.MANIFESTS)})
    await control.sync()
    return f"{topics.control}: restored from its copy. Nothing is lost."


def _filler(count: int) -> Iterator[Batch]:
    """At least so many tombstones, which compaction removes."""
    batches = list(write_batches(b"filler/", Text.of([None] * _FILLER_RECORDS), {}, MOST_BATCH_BYTES))
    return (batch.compressed() for _ in range(0, count, _FILLER_RECORDS) for batch in batches)


async def _make_lost_topics(namespace: Namespace) -> list[str]:
    """Returns the topics that are no longer those of the register."""
    client, register, specs = namespace.client, namespace.register, namespace.topic_specs()
    existing = await client.existing(specs)
    expected = [topic for topic in specs if topic in register or topic in implied_topics(namespace)]
    lost = [
        topic
        for topic in expected
        if topic not in existing or register[topic].id not in ("", client.cluster.topic_ids[topic])
    ]
    for topic in lost:
        await provide_topics(client, {topic: specs[topic]}, namespace.partitions_for(topic))
    return lost


async def _damaged_topics(namespace: Namespace, lost: list[str]) -> list[str]:
    """Those that are still there, but have lost records that are needed."""
    client, topics, damaged = namespace.client, namespace.topics, set()
    for service in Service if namespace.has_rules else ():
        for routed, start in (await starts_of(client, namespace.routed_partitions(service))).items():
            try:
                journal = await read_journal(namespace, service, routed.number)
            except (TopicLost, DamagedState):
                damaged.add(topics.changelog(service))
            else:
                if journal and journal.checkpoint.offset < start:
                    damaged.add(routed.topic)
    if await ledger_start(namespace) > namespace.register[topics.ledger].start:
        damaged.add(topics.ledger)
    known = [topic for topic in topics.sharded() if namespace.register[topic].times_lost]
    return sorted(damaged.difference(lost, known))


async def _accept_losses(namespace: Namespace, lost: list[str]) -> None:
    """One transaction registers the new topics, and with that lets workers start again."""
    client, topics = namespace.client, namespace.topics
    control: Changes = {}
    progress: Changes = {}
    for topic in lost:
        old = namespace.register[topic]
        start = await ledger_start(namespace) if topic == topics.ledger else 0
        control[folders.TOPICS[topic]] = replace(
            old, id=client.cluster.topic_ids[topic], times_lost=old.times_lost + 1, start=start
        )
        for service in Service:
            if topic in namespace.input_topics(service):
                await _restart_input(namespace, service, topic, control, progress)
            elif topic == topics.routed(service):  # so that `replay --from-state` reads again what it held
                progress |= dict.fromkeys(namespace.progress.items(folders.intakes(service)))
    starts = {name: at for name, at in namespace.manifest.starts.items() if name.rpartition("[")[0] not in lost}
    if starts != namespace.manifest.starts:
        control |= dict.fromkeys(namespace.control.items(folders.MANIFESTS), replace(namespace.manifest, starts=starts))
    if topics.ledger in lost:
        control[folders.PAUSED] = True
    if topics.control_copy in lost:
        await namespace.copy_control()
    if lost:
        transactions = await Transactions.take_over(client, f"{namespace.name}/recover")
        await transactions.commit(namespace.control.writes(control) | namespace.progress.writes(progress), "", {})


async def _restart_input(
    namespace: Namespace, service: Service, topic: str, control: Changes, progress: Changes
) -> None:
    """Add the changes by which the intakes read the topic from its start, and keep what they have counted."""
    intakes = folders.intakes(service)
    for name in filter(lambda name: name.startswith(f"{topic}["), namespace.progress.values(intakes)):
        partition = Partition(topic, int(name[len(topic) + 1 : -1]))
        await Transactions.take_over(namespace.client, namespace.transactional_id(partition))
        await namespace.progress.refresh()
        progress[intakes[name]] = replace(namespace.progress.values(intakes)[name], offset=0)
        control |= dict.fromkeys(namespace.control.items(folders.resent(name)))
    progress[folders.CLOCKS[service]] = None


def _consequence(namespace: Namespace, topic: str) -> str:
    topics = namespace.topics
    if any(topic in namespace.input_topics(service) for service in Service):
        return "workers will read it from its start. Load any events that the old topic lost before they were read."
    if topic in map(topics.routed, Service):
        return f"events on their way to the shards are lost. {REBUILD} --from-state keeps all history."
    if topic in map(topics.changelog, Service):
        return f"the shards' state is lost. {REBUILD}"
    return {
        topics.control_copy: "copied again. Nothing is lost.",
        topics.progress: "workers will read the input again. Events count once, but dead letters are repeated.",
        topics.ledger: (
            "the do-not-contact list is lost, so triggers are paused. Give the list to "
            "`ebbwatch triggers do-not-contact add` again, and then run `ebbwatch triggers resume`."
        ),
    }.get(topic, "its earlier records are gone, and will not be sent again. A replay gives all alerts anew.")
