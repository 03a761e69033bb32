"""What `inspect --topic` does: it writes a sample of the topic as JSON Lines, and inspects that file."""

import tempfile
from pathlib import Path
from typing import Any

import orjson

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.fields import FIELDS
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.changes import ADDED_KEYS
from ebbwatch.streams.codecs.json_records import REGISTRY_PREFIX
from ebbwatch.streams.commands.inspect import inspect_file
from ebbwatch.streams.inputs.registry import NO_SCHEMA, Registry, schema_ids, without_login
from ebbwatch.streams.inputs.sample_check import require_registry, sample_of
from ebbwatch.streams.kafka.client import Client
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.sources import Source


async def inspect_topic(topic: str, service: str | None, settings: Settings) -> str:
    """The report: one for each of the settings' sources on the topic, if there are any."""
    with Client(settings) as client:
        values = await sample_of(client, topic)
    if not len(values):
        raise InputError(f"{settings.broker} has no topic {topic} with records to inspect.")
    registry = Registry(settings.schema_registry and without_login(settings.schema_registry), settings)
    await registry.fetch(values)
    require_registry(topic, values, registry)
    with tempfile.TemporaryDirectory(prefix="ebbwatch-") as scratch:
        (path := Path(scratch, "sample.jsonl")).write_bytes(b"\n".join(_as_json(values, registry)))
        paths = registry.paths(values)
        readings = [_as_file_source(source, path, paths) for source in settings.source if source.topic == topic]
        each_alone = (settings.model_copy(update=reading) for reading in readings or [{"source": []}])
        return "\n\n".join(inspect_file(path, service, alone, settings.timezone, topic) for alone in each_alone)


def _as_json(values: Text, registry: Registry) -> list[bytes]:
    """A line for each record. Those of Avro have their dotted keys side by side."""
    lines = []
    for row, number in enumerate(schema_ids(values).tolist()):
        value = values[row][0 if number == NO_SCHEMA else REGISTRY_PREFIX :]
        lines.append(value.replace(b"\n", b" ").replace(b"\r", b" "))
    for rows, schema in registry.avro_rows(values):
        columns, causes = registry.read(values.take(rows), {path: path for path in schema.paths()})
        for row, cause, *cells in zip(rows, causes, *(column.to_list() for column in columns.values()), strict=True):
            if not cause:
                lines[row] = orjson.dumps({path: cell or None for path, cell in zip(columns, cells, strict=True)})
    return lines


def _as_file_source(source: Source, path: Path, paths: list[str]) -> dict[str, Any]:
    """Settings that keep the file's reader from finding a field under another name, as a worker would not."""
    found = {*source.set, *(path.removeprefix("after.") for path in paths), *ADDED_KEYS}
    absent = [f"{field}=" for field in FIELDS.get(source.service, ()) if field not in found]  # type: ignore[call-overload]
    return {"source": [source.model_copy(update={"topic": None, "files": [path]})], "column": absent}
