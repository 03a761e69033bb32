"""The namespace that a replay fills, and what it takes over from the source."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from ebbwatch.models.calendar import date_of
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.commands.replay.plan import SOURCE, STARTS, Plan
from ebbwatch.streams.kafka.admin import ensure_topics
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.erasure import erasures_of, post_erasures
from ebbwatch.streams.store.namespace import Namespace, made_namespace
from ebbwatch.streams.store.progress import as_of_day, order_to_close
from ebbwatch.streams.store.relatives import family_of, join
from ebbwatch.streams.store.worker_settings import ASKED
from ebbwatch.streams.tasks import alongside
from ebbwatch.streams.triggers.waves import inherit


@asynccontextmanager
async def target_of(plan: Plan) -> AsyncIterator[Namespace]:
    """Makes it, or opens it if this same replay made it before. It has read no new event yet."""
    await _reserve(plan)
    inputs = {service: plan.source.input_topics(service) for service in Service}
    async with made_namespace(plan.settings, inputs) as target:
        await target.fix_rules(plan.settings)
        async with family_of(plan.source, plan.settings) as family:
            await join(target, family)
        await plan.source.control.sync()
        await post_erasures(target, erasures_of(plan.source))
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
    await ensure_topics(target.client, target.topics.boards(), partitions=1)
    async with alongside(target.control.follow()):
        await target.control.refresh()
        if target.manifest or target.control.get(SOURCE):
            return _require_same(plan, target)
        if is_known:
            await _require_fit(plan)
        await target.control.put({SOURCE: plan.source.name, ASKED: plan.asked, STARTS: plan.starts})


async def _require_fit(plan: Plan) -> None:
    if plan.from_state:
        plan.require_usable_state()
    elif not plan.settings.skip_lost_input:
        await plan.require_whole_input()


def _require_same(plan: Plan, target: Namespace) -> None:
    remedy = "Give --into a new name."
    if target.control.get(SOURCE) != plan.source.name:
        raise InputError(f"namespace {target.name} exists, and is no replay of {plan.source.name}. {remedy}")
    for name, value in target.control.get(ASKED).items():
        if (now := plan.asked.get(name)) != value:
            raise InputError(f"{target.name} was replayed with {name} {value}, not {now}. {remedy}")
    closed = max(as_of_day(target, service) for service in Service)
    if plan.as_of is not None and plan.as_of < closed:
        raise InputError(f"{target.name} is closed through {date_of(closed)}, and a clock never goes back. {remedy}")


async def _decisions_on_input(source: Namespace, target: Namespace) -> dict[str, Any]:
    """The holes that were released and the dead letters that were sent again, where the target lacks them."""
    values = {}
    for service in Service:
        own = target.control.values(folder := folders.released(service))
        for flow, day in source.control.values(folder).items():
            values[f"{folder}/{flow}"] = max(day, own.get(flow, NO_DAY))
        for partition in await source.input_partitions(service):
            values |= _copy_of(source, folders.resent(str(partition)))
    return {key: value for key, value in values.items() if target.control.get(key) != value}


async def close(plan: Plan, target: Namespace, service: Service, day: int) -> None:
    """The first close brings the source's models, so that nobody is placed or scored on half a history."""
    closed = as_of_day(target, service)
    if day > closed:
        models = _models(plan.source, target, service) if closed == NO_DAY else {}
        await target.control.put(await order_to_close(target, service, day) | models)
        await target.control.sync()


def _models(source: Namespace, target: Namespace, service: Service) -> dict[str, Any]:
    """Segments and genre rules hold while LRFMP covers the same days. A risk model needs the same rules."""
    if not source.has_rules or source.rules.window_days != target.rules.window_days:
        return {}
    same_rules, folder = source.rules == target.rules, folders.orders(service)
    names = ["segments", "genres", *["risk"] * same_rules]
    models = {f"{folder}/{name}": model for name in names if (model := source.control.get(f"{folder}/{name}"))}
    return models | (_copy_of(source, folders.risk(service)) if same_rules else {})


def _copy_of(namespace: Namespace, folder: str) -> dict[str, Any]:
    return {f"{folder}/{name}": value for name, value in namespace.control.values(folder).items()}
