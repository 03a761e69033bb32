"""The namespace that a replay fills, and what it takes over from the source."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from ebbwatch.models.calendar import date_of
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.commands.replay.plan import Plan
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes, Key
from ebbwatch.streams.store.erasure import erasures_of, post_erasures, unloaded
from ebbwatch.streams.store.load_history import post_unloads
from ebbwatch.streams.store.namespace import Namespace, made_namespace
from ebbwatch.streams.store.progress import as_of_day, closing
from ebbwatch.streams.store.relatives import family_of, join
from ebbwatch.streams.store.sources import catalogue_changes, check_sources, store_sources, stored_catalogue
from ebbwatch.streams.store.topic_checks import provide_topics
from ebbwatch.streams.tasks import alongside
from ebbwatch.streams.triggers.handover import inherit


@asynccontextmanager
async def target_of(plan: Plan) -> AsyncIterator[Namespace]:
    """Makes it, or opens it if this same replay made it before. It has read no new event yet."""
    await _reserve(plan)
    async with made_namespace(plan.settings) as target:
        if catalogue := catalogue_changes(target, stored_catalogue(plan.source)):
            await target.control.put(catalogue)
            await target.control.sync()
        await store_sources(target, plan.sources.with_topics(target.manifest.inputs), plan.settings)
        await target.fix_rules(plan.settings)
        async with family_of(plan.source, plan.settings) as family:
            await join(target, family)
        await plan.source.control.sync()
        await post_erasures(target, erasures_of(plan.source))
        await post_unloads(target, unloaded(plan.source).union(plan.without_loads))
        await target.control.put(await _decisions_on_input(plan.source, target))
        await inherit(plan.source, target)
        await target.control.sync()
        yield target


async def _reserve(plan: Plan) -> None:
    """The plan comes first in a new namespace, so that a replay knows its own however early it died."""
    target = Namespace(plan.source.client, plan.settings.namespace)
    is_known = await target.client.existing([target.topics.control])
    if not is_known:
        await _require_fit(plan)
    await provide_topics(target.client, target.topics.control_table(), partitions=1)
    async with alongside(target.control.follow()):
        await target.control.refresh()
        if target.is_made or target.control.offset_of(folders.REPLAY_SOURCE) >= 0:
            return _require_same(plan, target)
        if is_known:
            await _require_fit(plan)
        await target.control.put(
            {
                folders.REPLAY_SOURCE: plan.source.name,
                folders.REPLAY_ASKED: plan.asked,
                folders.REPLAY_STARTS: plan.starts,
            }
        )


async def _require_fit(plan: Plan) -> None:
    await check_sources(plan.source, plan.sources, plan.settings)
    await plan.require_same_hashes()
    if plan.from_state:
        plan.require_usable_state()
    elif not plan.settings.skip_lost_input:
        await plan.require_whole_input()


def _require_same(plan: Plan, target: Namespace) -> None:
    remedy = "Give --into a new name."
    if target.control.get(folders.REPLAY_SOURCE) != plan.source.name:
        raise InputError(f"namespace {target.name} exists, and is no replay of {plan.source.name}. {remedy}")
    for name, value in target.control.get(folders.REPLAY_ASKED, {}).items():
        if (now := plan.asked.get(name, value)) != value:
            raise InputError(f"{target.name} was replayed with {name} {value}, not {now}. {remedy}")
    closed = max(as_of_day(target, service) for service in Service)
    if plan.as_of is not None and plan.as_of < closed:
        raise InputError(f"{target.name} is closed through {date_of(closed)}, and a clock never goes back. {remedy}")


async def _decisions_on_input(source: Namespace, target: Namespace) -> Changes:
    """The loads, the holes that were released and the dead letters that were sent again, if the target lacks them."""
    values = source.control.items(folders.PAST_LOADS)
    for service in Service:
        own = target.control.values(folder := folders.released(service))
        for flow, day in source.control.values(folder).items():
            values[folder[flow]] = max(day, own.get(flow, NO_DAY))
        for partition in await source.input_partitions(service):
            values |= source.control.items(folders.resent(str(partition)))
            if (topic := source.register[partition.topic]).times_lost and not target.progress.position:
                values[folders.TOPICS[partition.topic]] = topic  # the shards' stored offsets go by it
    return {key: value for key, value in values.items() if target.control.get(key) != value}


async def close(plan: Plan, target: Namespace, service: Service, day: int) -> None:
    """The first close brings the source's models, so that nobody is placed or scored on half a history."""
    closed = as_of_day(target, service)
    if day > closed:
        models = _models(plan.source, target, service) if closed == NO_DAY else {}
        await target.control.put(await closing(target, service, day) | models)
        await target.control.sync()


def _models(source: Namespace, target: Namespace, service: Service) -> Changes:
    """Segments and genre rules hold while LRFMP covers the same days. A risk model needs the same rules."""
    if not source.has_rules or source.rules.window_days != target.rules.window_days:
        return {}
    keys: list[Key[Any]] = [folders.segment_model(service), folders.genre_model(service)]
    if source.rules == target.rules:
        keys += [folders.risk_model(service), folders.previous_risk_model(service), folders.training_outcome(service)]
    return {key: value for key in keys if (value := source.control.get(key)) is not None}
