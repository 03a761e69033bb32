"""What `triggers resume` does. Namespaces that share their input would each send the same triggers, so the
right to send passes from one to the next, with the record of all that was sent and all that still waits."""

from contextlib import AsyncExitStack

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.inheritance import Heritage
from ebbwatch.streams.kafka.writer import Transactions
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.changelog import read_journal
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.decisions import is_paused, sender_of
from ebbwatch.streams.store.folders import HOLD_OUT, PAUSED, SENDER
from ebbwatch.streams.store.namespace import Namespace, NoNamespace, existing_namespace
from ebbwatch.streams.triggers.ledger import TriggerLedger
from ebbwatch.streams.triggers.waves import DISCARDED, hold_out_share


async def resume(namespace: Namespace, settings: Settings) -> str:
    """Returns the name of the namespace that could send until now."""
    async with AsyncExitStack() as opened:
        sender = await _find_sender(namespace, settings, opened)
        # Of two commands that race for one sender's right, only the later can commit.
        transactions = await Transactions.take_over(namespace.client, f"{sender.name}/triggers")
        await sender.control.sync()
        if sender_of(sender) != sender.name:
            raise EbbwatchError(f"{sender_of(sender)} has just taken over the triggers of {sender.name}")
        writes = namespace.control.writes({SENDER: namespace.name, PAUSED: None})
        if sender is not namespace:
            if not is_paused(sender):
                raise EbbwatchError(
                    f"namespace {sender.name} still sends triggers, and this one would repeat them. "
                    f"Run `ebbwatch triggers pause --namespace {sender.name}` first."
                )
            await _fence_shards(sender)
            await inherit(sender, namespace)
            writes |= sender.control.writes({SENDER: namespace.name})
        await transactions.commit(writes, "", {})
        return sender.name


async def resume_without_source(namespace: Namespace, settings: Settings) -> str:
    """Like `resume`, but where the last sender is gone, it makes do with what was inherited before."""
    try:
        return await resume(namespace, settings)
    except NoNamespace:
        await namespace.control.put({SENDER: namespace.name, PAUSED: None})
        return namespace.name


async def inherit(source: Namespace, target: Namespace) -> None:
    """Give the target the source's sent and waiting triggers, hold-outs, do-not-contact list and discarded waves.

    It only reads the source. A target that has not yet taken over the sending is left paused.
    """
    for table in (source.control, source.progress, target.control):
        await table.refresh()
    values: Changes = {} if target.control.get(SENDER) else {SENDER: source.name}
    for service in Service:
        values |= {key: said for key, said in source.control.items(folders.waves(service)).items() if said == DISCARDED}
    await target.control.put(values | {HOLD_OUT: hold_out_share(source)})
    ledger = await TriggerLedger(source).read()
    heritage = {service: await _heritage(source, service, ledger) for service in Service}
    await TriggerLedger(target).add(ledger.listed, heritage)


async def _heritage(source: Namespace, service: Service, ledger: TriggerLedger) -> Heritage:
    """With what the source itself inherited, which its shards may not have taken up."""
    parts = [ledger.heritage(service)]
    for shard in range(source.shards if source.has_rules else 0):
        if journal := await read_journal(source, service, shard):
            parts.append(Heritage.of(journal.engine, journal.triggers.sent, journal.triggers.candidates))
    return Heritage.joined(parts)


async def _find_sender(namespace: Namespace, settings: Settings, opened: AsyncExitStack) -> Namespace:
    found, passed = namespace, {namespace.name}
    while (name := sender_of(found)) != found.name:
        try:
            if name in passed:  # a name was deleted, and used again
                raise NoNamespace
            found = await opened.enter_async_context(existing_namespace(settings, name))
        except NoNamespace:
            raise NoNamespace(
                f"namespace {name}, which sent the triggers until now, is gone, so its last ones are "
                "unknown. Give --without-source to resume at the risk of repeating them."
            ) from None
        passed.add(name)
    return found


async def _fence_shards(sender: Namespace) -> None:
    """A shard may have passed the gate just before the pause. Once fenced, it has committed or never will.

    A worker that still runs there restores its shards, and finds the pause.
    """
    for service in Service if sender.has_rules else ():
        for partition in sender.routed_partitions(service):
            await Transactions.take_over(sender.client, sender.transactional_id(partition))
