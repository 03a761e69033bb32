"""An Avro schema as a table of nodes, which the kernel in `avro_records.py` walks for each record."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ebbwatch.models.events.causes import MAX_NESTING
from ebbwatch.streams.codecs.logical_types import LogicalType, logical_type


class AvroType(IntEnum):
    NULL = 0
    LONG = 1
    STRING = 2
    BYTES = 3
    FIXED = 4
    FLOAT = 5
    DOUBLE = 6
    SYMBOL = 7  # of an enum or a boolean; it takes no bytes of its own
    BOOLEAN = 8
    UNION = 9  # an enum too, as a union of symbols
    RECORD = 10
    ARRAY = 11
    MAP = 12


NODE = np.dtype(
    [
        ("type", "i4"),
        ("size", "i4"),  # of a fixed, float or double
        ("column", "i4"),  # where its value goes, or -1
        *((name, "i4") for name in ("first_child", "children")),  # a map's first child is for the keys not wanted
        *((name, "i4") for name in ("word_start", "word_end")),  # a symbol, or the key under which a map has it
    ]
)
_PRIMITIVES = {
    **{name: (AvroType[name.upper()], 0) for name in ("null", "long", "string", "bytes")},
    "int": (AvroType.LONG, 0),
    "float": (AvroType.FLOAT, 4),
    "double": (AvroType.DOUBLE, 8),
}


class Program(NamedTuple):
    nodes: np.ndarray  # node 0 is the record
    words: np.ndarray


class AvroSchema:
    """`references` are the schemas whose named types it uses. Raises `ValueError` if it is not valid."""

    def __init__(self, definition: Any, references: Sequence[Any] = ()) -> None:
        self._named: dict[str, dict[str, Any]] = {}
        try:
            *_, self._root = (self._resolved(each, "") for each in (*references, definition))
        except (KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"not a valid Avro schema: {error!r}") from None
        if not any(branch["type"] == "record" for branch in _branches(self._root)):
            raise ValueError("the Avro schema is not of a record")

    def _resolved(self, schema: Any, namespace: str) -> dict[str, Any]:
        """Every type as a dictionary, with names replaced by what they stand for."""
        if isinstance(schema, list):
            return {"type": "union", "branches": [self._resolved(branch, namespace) for branch in schema]}
        if isinstance(schema, str):
            if schema in _PRIMITIVES or schema == "boolean":
                return {"type": schema}
            return self._named.get(f"{namespace}.{schema}") or self._named[schema]
        kind, found = schema["type"], dict(schema)
        if kind in ("record", "enum", "fixed"):
            space, _, name = schema["name"].rpartition(".")
            namespace = space or schema.get("namespace", namespace) or ""
            self._named[f"{namespace}.{name}".lstrip(".")] = found
        elif kind not in ("array", "map"):
            return found if kind in _PRIMITIVES else self._resolved(kind, namespace)
        if kind == "record":
            found["fields"] = {field["name"]: self._resolved(field["type"], namespace) for field in schema["fields"]}
        elif kind in ("array", "map"):
            found["items"] = self._resolved(schema["items" if kind == "array" else "values"], namespace)
        else:
            found["size"] = abs(int(schema["size"])) if kind == "fixed" else len(schema["symbols"])
        return found

    def paths(self) -> list[str]:
        """The dotted keys of all fields. A map's end in `.*`."""
        return list(dict.fromkeys(_paths(self._root, "", ())))

    def logical_types(self, keys: Sequence[str]) -> dict[str, LogicalType]:
        found = {}
        for key in keys:
            types = _branches(self._root)
            for step in key.split("."):
                inner = (each["items"] if each["type"] == "map" else each.get("fields", {}).get(step) for each in types)
                types = [branch for each in inner if each for branch in _branches(each)]
            if logical := next(filter(None, map(_logical_type, types)), None):
                found[key] = logical
        return found

    def program(self, keys: Sequence[str]) -> Program:
        """Column `i` takes the value of `keys[i]`."""
        builder = _Builder({key: column for column, key in enumerate(keys)})
        builder.nodes[0] = builder.node(self._root, "")
        return Program(np.array(builder.nodes, NODE), np.frombuffer(bytes(builder.words) + bytes(8), np.uint8))


def _branches(schema: dict[str, Any]) -> list[dict[str, Any]]:
    return schema["branches"] if schema["type"] == "union" else [schema]


def _logical_type(schema: dict[str, Any]) -> LogicalType | None:
    return logical_type(schema.get("logicalType") or schema.get("connect.name"), schema.get("scale"))


def _paths(schema: dict[str, Any], prefix: str, outer: tuple[int, ...]) -> Iterator[str]:
    for branch in _branches(schema):
        if branch["type"] == "map":
            yield f"{prefix}*"
        elif id(branch) not in outer and len(outer) < MAX_NESTING and not _logical_type(branch):
            for name, field in branch.get("fields", {}).items():
                yield prefix + name
                yield from _paths(field, f"{prefix}{name}.", (*outer, id(branch)))


class _Builder:
    """A type is laid out anew for each wanted key that passes through it, and once for all other uses."""

    def __init__(self, columns: dict[str, int]) -> None:
        self._columns, self._unwanted = columns, dict[int, int]()
        self.nodes: list[Any] = [None]
        self.words = bytearray()

    def node(self, schema: dict[str, Any], path: str | None, word: str = "") -> tuple[int, ...]:
        """`path` is None off the way to any wanted key."""
        if path and not any(key == path or key.startswith(f"{path}.") for key in self._columns):
            path = None
        kind, size, children = self._shape(schema, path)
        if path is not None or (first := self._unwanted.get(id(schema))) is None:
            first = len(self.nodes)
            if path is None:
                self._unwanted[id(schema)] = first
            self.nodes += [None] * len(children)
            for at, child in enumerate(children, first):
                self.nodes[at] = self.node(*child)
        column = self._columns.get(path or "", -1)
        word_start = len(self.words)
        self.words += schema.get("symbol", word).encode()
        return kind, size, column, first, len(children), word_start, len(self.words)

    def _shape(self, schema: dict[str, Any], path: str | None) -> tuple[AvroType, int, list[tuple[Any, Any, str]]]:
        """The node's type and size, and the schema, path and word of each child."""
        kind, prefix = schema["type"], path and f"{path}."
        if kind in _PRIMITIVES:
            return *_PRIMITIVES[kind], []
        if kind in ("fixed", "symbol"):
            return AvroType[kind.upper()], schema.get("size", 0), []
        if kind in ("enum", "boolean"):
            symbols = schema.setdefault(
                "branches", [{"type": "symbol", "symbol": word} for word in schema.get("symbols", ("false", "true"))]
            )
            return AvroType.UNION if kind == "enum" else AvroType.BOOLEAN, 0, [(each, path, "") for each in symbols]
        if kind == "union":
            return AvroType.UNION, 0, [(branch, path, "") for branch in schema["branches"]]
        if kind == "array":
            return AvroType.ARRAY, 0, [(schema["items"], path if _is_scalar(schema["items"]) else None, "")]
        if kind == "record":
            fields = schema["fields"].items()
            return (
                AvroType.RECORD,
                0,
                [(field, None if prefix is None else prefix + name, "") for name, field in fields],
            )
        names = {key.removeprefix(prefix).split(".")[0] for key in self._columns if prefix and key.startswith(prefix)}
        entries = [(schema["items"], f"{prefix}{name}", name) for name in sorted(names)]
        return AvroType.MAP, 0, [(schema["items"], None, ""), *entries]


def _is_scalar(schema: dict[str, Any]) -> bool:
    return all(branch["type"] in ("null", "int", "long", "string", "enum") for branch in _branches(schema))
