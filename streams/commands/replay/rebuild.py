"""A replay is a worker on the target, in this process, whose clock the replay holds and moves.

So its progress is a worker's own: it survives an interruption, and ordinary workers can carry on from it.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from ebbwatch.models.calendar import date_of, day_at
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.commands.progress_bar import progress_bar
from ebbwatch.streams.commands.replay.plan import Plan
from ebbwatch.streams.commands.replay.seeding import seed
from ebbwatch.streams.commands.replay.target import close
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.loading import clock_held
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import Goal, as_of_day, catch_up, feed_of, unread
from ebbwatch.streams.worker.process import running_worker

_SOURCE_PATIENCE_SECONDS = 4


async def rebuild(plan: Plan, target: Namespace) -> None:
    source = plan.source
    async with clock_held(target, [f"{source.name}'s input by a replay"], then={}):
        if plan.from_state:
            await seed(source, target, day_at(time.time(), target.rules.timezone))
        async with running_worker(plan.settings, target):
            await _read_input(target, f"Replaying {source.name}")
            await _wait_while_it_works(source)
            days = {service: plan.day_to_close(service) for service in Service}
            await _read_input(target, "Catching up")  # with all that the source had read before those closes
            for service, day in days.items():
                if feed_of(target, service).has_events:
                    await close(plan, target, service, day)
            await catch_up(target, lambda reason: None)
        await _withdraw_reasons(target)


def remarks_on(plan: Plan, target: Namespace, service: Service) -> list[str]:
    """What the reader must know to judge the differences."""
    day, theirs = as_of_day(target, service), as_of_day(plan.source, service)
    if day == NO_DAY:
        return [f"No day is closed in {plan.source.name} yet, so there are no alerts. --as-of closes one."]
    remarks = []
    if theirs not in (NO_DAY, day):
        remarks.append(f"{plan.source.name} is as of {date_of(theirs)}, so the day differs as well.")
    if plan.as_of is not None and day != theirs:
        if later := feed_of(target, service).events_after(day):
            remarks.append(f"{later:,} later events count too, as in any live namespace: only silence waits.")
        if objection := feed_of(target, service).objection_to(day):
            remarks.append(f"Note that {objection}.")
    if gap := abs(_records_read(target, service) - _records_read(plan.source, service)):
        remarks.append(f"The two are {gap:,} input records apart, and those make a difference too.")
    return remarks


async def _read_input(target: Namespace, title: str) -> None:
    goals = [await Goal.now(target, service) for service in Service]
    size = sum(sum(goal.ends.values()) for goal in goals)
    with progress_bar(title, size) as reached:
        await catch_up(
            target,
            lambda reason: reached(size - sum(unread(target, each.service, each.ends) for each in goals)),
        )


async def _wait_while_it_works(source: Namespace) -> None:
    """A source that is still at work on a load has yet to close its days and learn its models."""
    position = source.progress.position
    with suppress(TimeoutError):
        async with asyncio.timeout(_SOURCE_PATIENCE_SECONDS * source.has_rules) as deadline:

            def waiting(reason: str) -> None:
                nonlocal position
                if position != source.progress.position:
                    position = source.progress.position
                    deadline.reschedule(asyncio.get_running_loop().time() + _SOURCE_PATIENCE_SECONDS)

            await catch_up(source, waiting)


async def _withdraw_reasons(target: Namespace) -> None:
    """The clocks name the replay's hold, and no worker is left to say that it is over."""
    await target.progress.refresh()
    clocks = target.progress.values(folders.CLOCKS)
    await target.progress.put({folders.CLOCKS[name]: replace(clock, held=[]) for name, clock in clocks.items()})


def _records_read(namespace: Namespace, service: Service) -> int:
    return sum(intake.offset for intake in namespace.progress.values(folders.intakes(service)).values())
