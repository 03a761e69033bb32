"""The attributes of account records in files and on topics, in the long form that the record rules take."""

from typing import Any

import numpy as np
import orjson

from ebbwatch.models.events.accounts import Attributes
from ebbwatch.models.events.numbering import distinct
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.table import Cells, text_in
from ebbwatch.streams.inputs.mapping import ATTRIBUTE

_OF_AVRO = "{"  # all that is read of an Avro map or record, whose keys the source must name
_UNREADABLE = {"": ""}  # an attribute without a name, which the record rules reject


def attributes_in(cells: Cells) -> Attributes:
    """Those of the `attributes` object, where null takes one away, and those that the source sets to a value."""
    named = {field.removeprefix(ATTRIBUTE): text_in(cells, field) for field in cells if field.startswith(ATTRIBUTE)}
    codes, objects = distinct(text_in(cells, "attributes"))
    texts = ["" if named and text == _OF_AVRO else text for text in objects.to_list()]
    parsed = [{name: value for name, value in _pairs(text).items() if name not in named} for text in texts]
    sizes = np.array([len(pairs) for pairs in parsed], np.int64)
    rows = np.repeat(np.arange(len(codes)), sizes[codes])
    items = (sizes.cumsum() - sizes)[codes[rows]] + np.arange(len(rows)) - rows.searchsorted(rows)
    names = Text.of(name for pairs in parsed for name in pairs).take(items)
    parts = [Attributes(rows, names, Text.of(value for pairs in parsed for value in pairs.values()).take(items))]
    for name, values in named.items():
        filled = np.flatnonzero(values.sizes())
        parts.append(Attributes(filled, Text.of([name]).take(np.zeros(len(filled), int)), values.take(filled)))
    all_rows, all_names, all_values = zip(*parts, strict=True)
    return Attributes(np.concatenate(all_rows), _chained(all_names), _chained(all_values))


def _pairs(text: str) -> dict[str, str]:
    try:
        return {name: _spelled(value) for name, value in orjson.loads(text or "{}").items()}
    except (ValueError, AttributeError):
        return _UNREADABLE


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return "|".join(map(_spelled, value))
    return value if isinstance(value, str) else "" if value is None else orjson.dumps(value).decode()


def _chained(texts: tuple[Text, ...]) -> Text:
    return Text.from_sizes(
        np.concatenate([text.joined() for text in texts]), np.concatenate([t.sizes() for t in texts])
    )
