"""JSON records, also in the form that Kafka Connect's JsonConverter writes: `{"schema": ..., "payload": ...}`."""

from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
import orjson

from ebbwatch.models.events.numbering import distinct
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.json_records import VERBATIM, Scanned, merged, scan_keys
from ebbwatch.streams.codecs.logical_types import LogicalType, logical_type, read_typed

_WRAPPER = {"connect schema": "schema", "connect payload": "payload"}


def read_json(values: Text, keys: Mapping[str, str]) -> Scanned:
    """As `scan_keys`. In Connect's form the keys are those of the payload, whose schema gives their meaning."""
    if not set(_WRAPPER.values()).isdisjoint(keys.values()):  # the caller reads these as columns of its own
        return scan_keys(values, keys)
    whole = scan_keys(values, {**keys, **_WRAPPER}, (*VERBATIM, *_WRAPPER))
    schemas, payloads = (whole.columns.pop(name) for name in _WRAPPER)
    if not schemas.ends.any():
        return whole
    inner = {name: key.removeprefix("payload.") for name, key in keys.items()}
    codes, texts = distinct(schemas)
    parts = []
    for code in range(len(texts)):
        if (types := _types_in(texts[code])) is not None:
            rows = np.flatnonzero(codes == code)
            parts.append((rows, read_typed(partial(scan_keys, payloads.take(rows)), inner, types)))
    return merged(whole, parts)


def json_paths(value: bytes) -> list[str]:
    """The dotted keys that `read_json` finds in a record; none if it is no JSON object."""
    try:
        record = orjson.loads(value[max(value.find(b"{", 5 * value.startswith(b"\0")), 0) :])
    except orjson.JSONDecodeError:
        return []
    if isinstance(record, dict) and _is_struct(record.get("schema")):
        typed = _types_in(orjson.dumps(record["schema"])) or {}
        return [path for path in _paths(record.get("payload")) if path.rpartition(".")[0] not in typed]
    return list(_paths(record))


def _paths(value: Any, prefix: str = "") -> Iterator[str]:
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield prefix + key
        yield from _paths(inner, f"{prefix}{key}.")


@lru_cache(256)
def _types_in(text: bytes) -> dict[str, LogicalType] | None:
    """By dotted key; None if the text is no schema of Connect's."""
    schema = orjson.loads(text or b"null")
    return dict(_types(schema, "")) if _is_struct(schema) else None


def _is_struct(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "struct" and isinstance(schema.get("fields"), list)


def _types(struct: dict[str, Any], prefix: str) -> Iterator[tuple[str, LogicalType]]:
    for field in (field for field in struct["fields"] if isinstance(field, dict)):
        path, parameters = f"{prefix}{field.get('field')}", field.get("parameters")
        if found := logical_type(field.get("name"), isinstance(parameters, dict) and parameters.get("scale")):
            yield path, found
        elif _is_struct(field):
            yield from _types(field, f"{path}.")
