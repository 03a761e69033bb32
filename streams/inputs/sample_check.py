"""Checks a source against some of its topic's records, since a topic has no header to check it against."""

from fnmatch import fnmatchcase

import numpy as np

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.changes import ADDED_KEYS, key_in
from ebbwatch.streams.inputs.load_header import is_loaded
from ebbwatch.streams.inputs.registry import NO_SCHEMA, Registry, schema_ids
from ebbwatch.streams.inputs.topic_source import TopicSource
from ebbwatch.streams.kafka.admin import committed_ends_of, starts_of
from ebbwatch.streams.kafka.client import Client
from ebbwatch.streams.kafka.reader import Reader

_MOST_PARTITIONS, _RECORDS_AN_END = 16, 500
_REQUIRED = ("subscriber_id", "time")


async def sample_of(client: Client, topic: str) -> Text:
    """Values from the start and the end of each partition, without what `load` sent and without nulls."""
    partitions, values = (await client.existing([topic])).get(topic, []), []
    starts, ends = await starts_of(client, partitions), await committed_ends_of(client, partitions)
    for partition in [each for each in partitions if ends[each] > starts[each]][:_MOST_PARTITIONS]:
        first, end = starts[partition], ends[partition]
        middle = min(first + _RECORDS_AN_END, end)
        for start, stop in ((first, middle), (max(middle, end - _RECORDS_AN_END), end)):
            async for records in Reader(client, partition, start).until(stop):
                rows = np.flatnonzero((records.offsets < stop) & ~is_loaded(records) & (records.values.sizes() > 0))
                values += [records.values[row] for row in rows.tolist()]
    return Text.of(values)


def check_columns(source: TopicSource, values: Text, *, only_required: bool = False) -> None:
    """Raises `InputError` if no record has a column that the source reads. The registry must have their schemas."""
    mapping, registry, topic = source.mapping, source.context.registry, source.source.topic
    paths = registry.paths(values)
    require_registry(str(topic), values, registry)
    unset = [field for field in _REQUIRED if field not in source.source.set]
    named = [column for field, column in mapping.renames.items() if field in _REQUIRED or not only_required]
    for column in (*named, *mapping.columns, *unset) if paths else ():
        if column not in source.source.optional and not _is_among(column, paths):
            remedy = "Set it in a source" if column in unset else "If only rare records have it, list it in `optional`"
            more = f"`ebbwatch inspect --topic {topic}` shows more"
            raise InputError(f"{mapping.unknown(column, paths)} {remedy}; {more}.")


def require_registry(topic: str, values: Text, registry: Registry) -> None:
    if not registry.url and (schema_ids(values) != NO_SCHEMA).any() and not registry.paths(values):
        raise InputError(f"the records of {topic} seem to be Avro. Give --schema-registry URL.")


def _is_among(column: str, paths: list[str]) -> bool:
    """A change record's `before` is often null, and has the columns of its `after`."""
    key = column.removeprefix("payload.")
    if "op" in paths and key in ADDED_KEYS:
        return True
    keys = {column, key, key_in("after", key.removeprefix("before."))} if "op" in paths else {column, key}
    return any(path in keys or (path.endswith("*") and any(fnmatchcase(key, path) for key in keys)) for path in paths)
