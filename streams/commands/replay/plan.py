"""What a replay is asked to do, and the checks that come before anything is made."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from pydantic import TypeAdapter

from ebbwatch.models.calendar import LAST_DAY, date_of
from ebbwatch.models.clock.requests import CloseByHand
from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.inputs.source_set import SourceSet
from ebbwatch.streams.kafka.admin import ends_of, starts_of
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.load_history import require_recent, with_its_attempts
from ebbwatch.streams.store.loading import day_to_close
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import as_of_day
from ebbwatch.streams.store.records import ClockProgress
from ebbwatch.streams.store.worker_settings import RECORDED, recorded_settings

_SHAPING = {*Rules.model_fields, *RECORDED, "partitions", "ids"}
_BAKED_INTO_STATE = ("timezone", "window_days", "partitions", "ids", "sources")


@dataclass(frozen=True)
class Plan:
    source: Namespace
    settings: Settings  # the target's
    as_of: int | None
    from_state: bool
    sources: SourceSet  # the target's, but for its own topics
    without_loads: tuple[int, ...] = ()

    @staticmethod
    def of(
        source: Namespace, given: Settings, into: str, as_of: int | None, from_state: bool, without_sources: list[str]
    ) -> "Plan":
        """What is not given is the source's."""
        values = _shaping_of(source) | {name: getattr(given, name) for name in given.model_fields_set}
        settings = Settings.model_validate(values | {"namespace": into, "retrain": False})
        sources = reduce(SourceSet.without, without_sources, source.sources.updated(settings))
        # The target's worker finds its sources stored, and must not bring back one that is left out.
        settings = settings.model_copy(update={"source": [], "rentals_topic": [], "usage_topic": []})
        return Plan(source, settings, day_to_close(as_of, settings.timezone), from_state, sources)

    def without(self, loads: list[int]) -> "Plan":
        for load in loads if self.from_state else ():
            require_recent(load, "Replay from the input, without --from-state.")
        attempts = {each for load in loads for each in with_its_attempts(self.source, load)}
        return replace(self, without_loads=tuple(sorted(attempts)))

    @property
    def asked(self) -> dict[str, Any]:
        """A replay goes on only where all of this is the same."""
        shaping = self.settings.model_dump(mode="json", include=_SHAPING)
        shaping |= {"from_state": self.from_state, "without_load": list(self.without_loads)}
        return shaping | {"sources": _plain(self.sources)}

    @property
    def starts(self) -> dict[str, int]:
        """Where the input began, for the first namespace of the line."""
        return self.source.manifest.starts | self.source.control.get(folders.REPLAY_STARTS, {})

    def day_to_close(self, service: Service) -> int:
        """Without `--as-of`: the source's as-of day, or a close by hand that its workers have yet to see."""
        if self.as_of is not None:
            return self.as_of
        seen = self.source.progress.get(folders.CLOCKS[service], ClockProgress()).requests
        requests = self.source.control.values(folders.requests(service))
        close = CloseByHand.among(requests, LAST_DAY)
        return max(as_of_day(self.source, service), NO_DAY if close.name in seen else close.day)

    def require_usable_state(self) -> None:
        source, ours = self.source, self.asked
        theirs = _shaping_of(source) | {"sources": _plain(source.sources)}
        if not source.has_rules:
            raise InputError(f"--from-state: no worker has run on {source.name}, so it has no state")
        source.register.require_whole(map(source.topics.changelog, Service))
        for name in _BAKED_INTO_STATE:
            if ours[name] != theirs[name]:
                raise InputError(
                    f"--from-state cannot change {name}: the state of {source.name} was built with "
                    f"{theirs[name]}. It can change alpha, max_beta and the segments."
                )
        closed = max(as_of_day(source, service) for service in Service)
        if self.as_of is not None and self.as_of < closed:
            raise InputError(f"--from-state cannot go back: {source.name} is closed through {date_of(closed)}")

    async def require_same_hashes(self) -> None:
        """Erasures, the do-not-contact list and past triggers know an id only by its hash."""
        source, topics = self.source, self.source.topics
        if self.settings.ids != source.ids:
            found = await source.client.existing([topics.ledger, topics.named("retention-triggers")])
            ends = await ends_of(source.client, [each for partitions in found.values() for each in partitions])
            if any(ends.values()) or source.control.values(folders.ERASURES):
                raise InputError(
                    f"a replay cannot change ids: {source.name} holds erasures, triggers or a do-not-contact list for "
                    f"ids as {source.ids} reads them. Start a worker on a new --namespace, with --rentals-topic and "
                    "--usage-topic for each topic that `ebbwatch sources list` shows, and give it those lists again."
                )

    async def require_whole_input(self) -> None:
        """A subscriber whose early months are gone would get a wrong beta, and so wrong alerts."""
        partitions = [each for service in Service for each in await self.source.input_partitions(service)]
        partitions = [each for each in partitions if each.topic in self.sources.topics_of(*Service)]
        starts = await starts_of(self.source.client, partitions)
        gone = {each: start - self.starts.get(str(each), 0) for each, start in starts.items()}
        losses = [f"{each.topic} was made again" for each in starts if self.source.register[each.topic].times_lost]
        if topics := sorted({each.topic for each, count in gone.items() if count > 0}):
            losses.append(f"Kafka has deleted the first {sum(gone.values()):,} records of {', '.join(topics)}")
        if losses:
            raise EbbwatchError(
                f"input has expired: {losses[0]}. Give --from-state to start from the stored state, which is enough "
                "to change alpha and max_beta, or --skip-lost-input to replay only what is left."
            )


def _shaping_of(namespace: Namespace) -> dict[str, Any]:
    if not namespace.has_rules:
        return {"partitions": namespace.manifest.partitions, "ids": namespace.ids}
    return (
        recorded_settings(namespace)
        | namespace.rules.model_dump()
        | {"partitions": namespace.shards, "ids": namespace.ids}
    )


def _plain(sources: SourceSet) -> dict[str, Any]:
    return TypeAdapter(SourceSet).dump_python(sources, mode="json", exclude_defaults=True)
