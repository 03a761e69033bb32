"""A namespace's sources and catalogue in the control topic, which all of its workers follow."""

import logging
import zlib
from collections import defaultdict

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs.catalogue import Catalogue, read_catalogue
from ebbwatch.streams.inputs.decoding import Decoder
from ebbwatch.streams.inputs.registry import Registry, RegistryDown
from ebbwatch.streams.inputs.sample_check import check_columns, sample_of
from ebbwatch.streams.inputs.source_set import SourceSet
from ebbwatch.streams.inputs.topic_source import TopicContext, TopicSource
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.namespace import Namespace

log = logging.getLogger(__name__)

MAX_CATALOGUE_BYTES = 64 << 20
_CATALOGUE_RECORDS = 256


class Decoders:
    """A decoder for each input topic, made anew when the stored sources or the catalogue change."""

    def __init__(self, namespace: Namespace, settings: Settings) -> None:
        self._namespace, self._settings = namespace, settings
        self._decoders: dict[str, Decoder] = {}
        self._read_at: int | None = None

    def __getitem__(self, topic: str) -> Decoder:
        namespace = self._namespace
        if (changed_at := namespace.control.changed_at(folders.INPUTS, folders.CATALOGUE)) != self._read_at:
            genres = stored_catalogue(namespace)
            self._context = context_of(namespace, namespace.sources, self._settings, genres)
            self._decoders, self._read_at = {}, changed_at
        if topic not in self._decoders:
            self._decoders[topic] = Decoder(topic, namespace.sources, self._context)
        return self._decoders[topic]


def context_of(namespace: Namespace, sources: SourceSet, settings: Settings, genres: dict[str, str]) -> TopicContext:
    registry, catalogue = Registry(sources.schema_registry, settings), Catalogue(genres) if genres else None
    timezone = namespace.rules.timezone if namespace.has_rules else settings.timezone
    return TopicContext(registry, timezone, namespace.ids, sources.kind, catalogue)


async def adopt_sources(namespace: Namespace, settings: Settings) -> None:
    """A starting worker's. One that comes back with settings that have since been replaced does not undo that."""
    wanted = namespace.sources.updated(settings)
    replaced = namespace.control.get(folders.REPLACED_SOURCES, [])
    if (_digests(wanted) - _digests(namespace.sources)).intersection(replaced):
        log.warning(
            "this worker's sources have been replaced since, and it reads by the newer ones. "
            "`ebbwatch sources apply` would bring its own back."
        )
    else:
        await check_sources(namespace, wanted, settings)
        await store_sources(namespace, wanted, settings)


async def store_sources(namespace: Namespace, sources: SourceSet, settings: Settings) -> None:
    """With the settings' catalogue."""
    stored = namespace.sources
    for old, new in ((old, new) for old in stored.sources for new in sources.sources if old.name == new.name):
        if (old.topic, old.service) != (new.topic, new.service):
            raise InputError(
                f"source {old.name} of namespace {namespace.name} reads {old.topic} for {old.service}. To read another "
                "topic as well, give that source a new name. To read it instead, run `ebbwatch replay --into NEW` "
                "with these settings."
            )
    changes = catalogue_changes(namespace, read_catalogue(settings.catalogue)) if settings.catalogue else {}
    if sources != namespace.control.get(folders.SOURCES):
        await namespace.add_inputs(sources)
        replaced = [*namespace.control.get(folders.REPLACED_SOURCES, []), *(_digests(stored) - _digests(sources))]
        changes |= {folders.SOURCES: sources, folders.REPLACED_SOURCES: replaced[-1000:]}
    if changes:
        await namespace.control.put(changes)
        await namespace.control.sync()


async def check_sources(namespace: Namespace, sources: SourceSet, settings: Settings) -> None:
    """Refuses a bad expression, and in a source that is new or changed a column that its topic does not have."""
    context, known = context_of(namespace, sources, settings, {}), namespace.control.get(folders.SOURCES)
    for source in sources.all():
        reader, topic = TopicSource(source, context), str(source.topic)
        is_named = source in sources.sources
        if (known and source in known.all()) or (not is_named and topic in namespace.topics.own_inputs()):
            continue
        values = await sample_of(namespace.client, topic)
        try:
            await context.registry.fetch(values)
            check_columns(reader, values, only_required=not is_named)
        except RegistryDown as error:
            log.warning("the columns of source %s are not checked: %s", source.name, error)


def stored_catalogue(namespace: Namespace) -> dict[str, str]:
    parts = namespace.control.values(folders.CATALOGUE).values()
    return {title: genres for part in parts for title, genres in part.items()}


def catalogue_changes(namespace: Namespace, genres: dict[str, str]) -> Changes:
    """Titles that have left the catalogue stay, so that a replay still knows them."""
    merged, parts = stored_catalogue(namespace) | genres, defaultdict[int, dict[str, str]](dict)
    if sum(len(title) + len(listed) for title, listed in merged.items()) > MAX_CATALOGUE_BYTES:
        raise InputError(f"the catalogue's ids and genres take more than {MAX_CATALOGUE_BYTES >> 20} MiB.")
    for title, listed in merged.items():
        parts[zlib.crc32(title.encode()) % _CATALOGUE_RECORDS][title] = listed
    keyed = {folders.CATALOGUE[number]: part for number, part in parts.items()}
    return {key: part for key, part in keyed.items() if part != namespace.control.get(key)}


def _digests(sources: SourceSet) -> set[int]:
    """One for each part that a setting can replace."""
    parts = [source.model_dump_json(exclude_defaults=True) for source in sources.sources]
    parts += [str(part) for part in (sources.field, sources.kind, sources.schema_registry) if part]
    return {zlib.crc32(part.encode()) for part in parts}
