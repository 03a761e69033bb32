"""Which topics a namespace reads, and how. It is stored with the namespace, so that all workers agree."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from dataclasses import field as default
from typing import Any

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import INPUT_NAMES, Service
from ebbwatch.streams.inputs.mapping import SOURCE_FIELDS
from ebbwatch.streams.inputs.registry import without_login
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.sources import Source

_SPELLING = ("date_order", "date_language", "decimal")


@dataclass(frozen=True)
class SourceSet:
    topics: dict[str, list[str]]  # by service: those that are read with `field`, unless a source names them
    sources: list[Source] = default(default_factory=list)
    field: list[str] = default(default_factory=list)
    kind: list[str] = default(default_factory=list)
    schema_registry: str | None = None

    def all(self) -> list[Source]:
        """With a source for each topic that has none of its own."""
        named = {(source.service, source.topic) for source in self.sources}
        implied = (
            Source.model_validate({"name": topic, "service": service, "topic": topic, "set": self._sets(service)})
            for service, topics in self.topics.items()
            for topic in topics
            if (service, topic) not in named
        )
        return [*implied, *self.sources]

    def topics_of(self, *services: Service) -> list[str]:
        """Those that feed any of these services."""
        feeding = (source.topic for source in self.all() if set(services_of(source)).intersection(services))
        return list(dict.fromkeys(filter(None, feeding)))

    def updated(self, settings: Settings) -> "SourceSet":
        """What the settings give replaces what has the same name. All else stays."""
        spelling = {name: getattr(settings, name) for name in _SPELLING}
        sources = {source.name: source for source in self.sources}
        for source in (source for source in settings.source if source.topic):
            own = {name: getattr(source, name) or value for name, value in spelling.items()}
            sources[source.name] = source.model_copy(update=own)
        named = {service.value: named_topics(settings, service) for service in Service}
        given: dict[str, Any] = settings.model_dump(include=settings.model_fields_set & {"field", "kind"})
        if settings.schema_registry:
            given["schema_registry"] = without_login(settings.schema_registry)
        return replace(self.with_topics(named), sources=list(sources.values()), **given)

    def without(self, name: str) -> "SourceSet":
        """Without the source of that name, or all those of that topic."""
        gone = [source for source in self.all() if name in (source.name, source.topic)]
        if not gone:
            names = ", ".join(source.name for source in self.all())
            raise InputError(f"there is no source {name}. The sources: {names}.")
        read = {(source.service, source.topic) for source in gone}
        topics = {service: [t for t in own if (service, t) not in read] for service, own in self.topics.items()}
        return replace(self, topics=topics, sources=[source for source in self.sources if source not in gone])

    def with_topics(self, more: Mapping[str, list[str]]) -> "SourceSet":
        topics = {name: [*self.topics.get(name, []), *more.get(name, [])] for name in {**self.topics, **more}}
        return replace(self, topics={name: list(dict.fromkeys(own)) for name, own in topics.items()})

    def _sets(self, service: str) -> dict[str, str]:
        """`--field FIELD=KEY` is short for a source's `FIELD = '"KEY"'`."""
        known, sets = {*SOURCE_FIELDS[Service.VOD], *SOURCE_FIELDS[Service.PREPAID]}, {}
        for pair in self.field if service in INPUT_NAMES else ():
            qualified, _, key = pair.partition("=")
            limit, _, field = qualified.rpartition(".")
            if field not in known or limit not in ("", *INPUT_NAMES.values()) or not key:
                fields = ", ".join(sorted(known))
                raise InputError(f"--field {pair}: expected FIELD=KEY, where FIELD is one of {fields}")
            if limit in ("", INPUT_NAMES[Service(service)]) and field in SOURCE_FIELDS[service]:
                sets[field] = '"{}"'.format(key.replace('"', '""'))
        return sets


def named_topics(settings: Settings, service: Service) -> list[str]:
    """Those of `--rentals-topic` or `--usage-topic`."""
    return settings.rentals_topic if service is Service.VOD else settings.usage_topic


def services_of(source: Source) -> list[Service]:
    return list(Service) if source.service == "accounts" else [Service(source.service)]
