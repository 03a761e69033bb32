"""Reads the wanted fields of many JSON records straight into columns, with no Python object per record.

Each record is scanned inside its own bounds and against the whole grammar of RFC 8259, so that none
can be read as its neighbour and a bad one costs no more than a good one.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ebbwatch.models.compiled import inlined, kernel, load_byte, load_word
from ebbwatch.models.events.causes import MAX_NESTING, MAX_RECORD_BYTES, Cause
from ebbwatch.models.events.fields import FIELDS, FRACTION, LIST, NESTED, READ, TEXT, TRUTH, WHOLE
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import U64, Text, copy_span, word_at
from ebbwatch.streams.codecs.json_tokens import (
    COMMA,
    QUOTE,
    literal_end,
    number_end,
    peek,
    read_string,
    skip_space,
)

_ANYTHING = 2 * NESTED - 1
MAX_NAME_BYTES = 128
_CHAINS = 16
_KEY = np.dtype(
    [
        *((name, "i8") for name in ("size", "accepts", "cause", "verbatim")),
        ("column", "i8"),  # where its value goes; -1 if it is only on the way to other keys
        ("parent", "i8"),
        ("children", "i2", _CHAINS),  # the first whose size leaves each remainder, or 0
        ("sibling", "i8"),  # the next with this one's remainder, or 0
        ("words", "u8", MAX_NAME_BYTES // 8),
    ]
)
"""A node in the tree of wanted keys. Node 0 is the record itself."""

_SPELLING = np.dtype([*((name, "i8") for name in ("size", "parent", "node")), ("words", "u8", 3), ("masks", "u8", 3)])
"""The bytes of a key, up to its value. A feed's records mostly spell the same keys in the same order."""
_SPELLINGS, _SPELLING_BYTES = 64, 24

VERBATIM = ("attributes",)
REGISTRY_PREFIX = 5  # a zero byte and a schema id
_OBJECT, _ARRAY = ord("{"), ord("[")  # each closes with its own code plus two


class Scanned(NamedTuple):
    columns: dict[str, Text]
    causes: np.ndarray  # not 0 where the record cannot be read

    def take(self, rows: np.ndarray) -> "Scanned":
        return Scanned({name: column.take(rows) for name, column in self.columns.items()}, self.causes[rows])


def merged(whole: Scanned, parts: Sequence[tuple[np.ndarray, Scanned]]) -> Scanned:
    """`whole`, with each part in place of its rows."""
    causes = whole.causes.copy()
    for rows, part in parts:
        causes[rows] = part.causes
    columns = {
        name: overlaid(column, [(rows, part.columns[name]) for rows, part in parts])
        for name, column in whole.columns.items()
    }
    return Scanned(columns, causes)


def overlaid(column: Text, parts: Sequence[tuple[np.ndarray, Text]]) -> Text:
    """`column`, with each part in place of its rows."""
    if not parts or len(parts[0][0]) == len(column):
        return parts[0][1] if parts else column
    pieces, sizes = [column.joined()], column.sizes()
    starts = sizes.cumsum() - sizes
    for rows, text in parts:
        sizes[rows] = text.sizes()
        starts[rows] = sum(map(len, pieces)) + text.sizes().cumsum() - text.sizes()
        pieces.append(text.joined())
    return Text(np.concatenate(pieces), starts, starts + sizes)


def scan(values: Text, service: Service) -> Scanned:
    """A service's fields.

    >>> columns, causes = scan(Text.of(['{"subscriber_id": 7, "genres": ["a", "b"]}', "{"]), Service.VOD)
    >>> columns["subscriber_id"][0], columns["genres"][0], Cause(causes[1]).name
    (b'7', b'a|b', 'NOT_JSON')
    """
    return scan_keys(values, {field: field for field in FIELDS[service]})


def scan_keys(values: Text, keys: Mapping[str, str], verbatim: Collection[str] = VERBATIM) -> Scanned:
    """A column for each name in `keys`, from the key given there; dots lead into nested objects.

    A list comes out joined by "|", null as an empty string, and an object as "{". The columns named in
    `verbatim` hold an object's JSON text instead, and are empty for any other value.

    >>> record = Text.of(['{"a": {"b": true, "c": {"d": 1}}}'])
    >>> columns = scan_keys(record, {"x": "a.b", "y": "a.c"}, ["y"]).columns
    >>> columns["x"][0], columns["y"][0]
    (b'true', b'{"d": 1}')
    """
    tree, places = _key_tree(tuple(keys.items()), tuple(verbatim))
    out = np.empty(int(values.sizes().sum()) + 16, np.uint8)
    starts, ends = np.zeros((2, len(keys), len(values)), np.int64)
    causes = np.empty(len(values), np.uint8)
    used = _scan(*values.spans, tree, np.zeros(_SPELLINGS, _SPELLING), out, starts, ends, causes)
    columns = {
        name: Text(values.data if name in verbatim else out[: used + 8], starts[place], ends[place])
        for name, place in zip(keys, places, strict=True)
    }
    return Scanned(columns, causes)


@cache
def _key_tree(keys: tuple[tuple[str, str], ...], verbatim: tuple[str, ...]) -> tuple[np.ndarray, list[int]]:
    """The tree, and each key's column. `a.b` may also be one flat key."""
    ways = {(), *(way for _, key in keys for way in (tuple(key.split(".")), (key,)))}
    paths = sorted({way[:depth] for way in ways for depth in range(len(way) + 1)}, key=lambda way: (len(way), way))
    tree = np.zeros(len(paths), _KEY)
    tree["accepts"], tree["column"] = _ANYTHING, -1
    for number, path in enumerate(paths[1:], 1):
        word, node, parent = path[-1].encode(), tree[number], tree[paths.index(path[:-1])]
        node["size"] = len(word) if len(word) <= MAX_NAME_BYTES else -1
        node["words"] = np.frombuffer(word[:MAX_NAME_BYTES].ljust(MAX_NAME_BYTES, b"\0"), "<u8")
        node["parent"] = paths.index(path[:-1])
        node["sibling"], parent["children"][len(word) % _CHAINS] = parent["children"][len(word) % _CHAINS], number
    places = [[other for _, other in keys].index(key) for _, key in keys]
    for (name, key), place in zip(keys, places, strict=True):
        for node in (tree[paths.index(tuple(key.split(".")))], tree[paths.index((key,))]):
            node["column"], node["verbatim"] = place, name in verbatim
            if name in READ:
                node["accepts"], node["cause"] = node["accepts"] & READ[name].types, READ[name].cause
    return tree, places


@inlined
def _child_named(tree: np.ndarray, parent: int, out: np.ndarray, start: int, end: int) -> int:
    node = np.int64(tree[parent].children[(end - start) & (_CHAINS - 1)])
    while node:
        if tree[node].size == end - start:
            at = start
            while at < end and word_at(out, at, end) == tree[node].words[(at - start) >> 3]:
                at += 8
            if at >= end:
                return node  # type: ignore[return-value]
        node = tree[node].sibling
    return 0


@inlined
def _is_spelled(data: np.ndarray, at: int, end: int, spelling: Any) -> bool:
    if at + _SPELLING_BYTES > len(data) or not 0 < spelling.size < end - at:
        return False
    differences = U64(0)
    for word in range(_SPELLING_BYTES // 8):
        differences |= (load_word(data, at + 8 * word) ^ spelling.words[word]) & spelling.masks[word]
    return differences == 0


@inlined
def _read_key(
    data: np.ndarray, at: int, end: int, tree: np.ndarray, parent: int, last: Any, out: np.ndarray, to: int
) -> tuple[int, int]:
    """Where the key's colon ends, and its node. `last` is the key at this place in the last record."""
    if last.parent == parent and _is_spelled(data, at, end, last):
        return at + last.size, last.node
    start, (at, after) = at, read_string(data, at, end, out, to)
    at = skip_space(data, at, end)
    if peek(data, at, end) != 58:  # ":"
        return end + 1, 0
    at, last.parent, last.node = at + 1, parent, _child_named(tree, parent, out, to, after)
    last.size = at - start if at - start <= _SPELLING_BYTES else 0
    for word in range(_SPELLING_BYTES // 8):
        size = min(max(last.size - 8 * word, 0), 8)
        last.words[word] = word_at(data, start + 8 * word, start + 8 * word + size)
        last.masks[word] = ~U64(0) >> U64(64 - 8 * size) if size else U64(0)
    return at, last.node


@inlined
def _scan_record(
    data: np.ndarray,
    at: int,
    end: int,
    tree: np.ndarray,
    spellings: np.ndarray,
    out: np.ndarray,
    to: int,
    starts: np.ndarray,
    ends: np.ndarray,
    row: int,
) -> tuple[int, int]:
    """One pass over the tokens. Wanted values stay in `out`; the others are written over.

    `arrays` is the stack of open containers, a bit each. `parent` is the innermost open object that is in the
    tree, and `level` is its depth. `node` is its key that is being read, or 0 for one that is not wanted.
    Returns the cause, and where `out` is free.
    """
    depth, arrays, parent, level, node, cause, keys = 0, 0, 0, 1, 0, 0, 0
    opened = peek(data, at, end)
    while True:
        if depth > 0 and arrays & 1 == 0:  # a key and its colon come first
            at, named = _read_key(data, at, end, tree, parent, spellings[keys & (_SPELLINGS - 1)], out, to)
            if at > end:
                return Cause.NOT_JSON.value, to
            at, node, keys = skip_space(data, at, end), named if depth == level else node, keys + 1

        first, byte, after = at, peek(data, at, end), to
        if byte == QUOTE:
            at, after = read_string(data, at, end, out, to)
            found = TEXT
        elif byte == _OBJECT or byte == _ARRAY:
            found = LIST if byte == _ARRAY and depth == level else NESTED
            out[to], after = byte, to + (found == NESTED)
            at = skip_space(data, at + 1, end)
        elif byte < 65:  # not a letter
            at, whole = number_end(data, at, end)
            after = copy_span(data, first, min(whole if whole else at, end), out, to)
            found = WHOLE if whole else FRACTION
        else:
            at = literal_end(data, at, end)
            found = _ANYTHING if byte == 110 else TRUTH  # null, which any field may be
            after = copy_span(data, first, min(at, end), out, to) if found == TRUTH else to

        column = tree[node].column
        if column >= 0:
            if tree[node].accepts & found == 0:
                cause = tree[node].cause
            elif tree[node].verbatim:
                if depth == level:  # the end moves on when the object closes
                    starts[column, row] = ends[column, row] = first
            elif depth == level:
                starts[column, row], ends[column, row], to = to, after, after
            elif depth == level + 1 and found != _ANYTHING:  # an item of a list
                out[after] = 124  # "|"
                ends[column, row], to = after, after + 1

        if byte == _OBJECT or byte == _ARRAY:
            if depth == MAX_NESTING:
                return Cause.TOO_DEEP.value, to
            if peek(data, at, end) != byte + 2:
                if byte == _OBJECT and depth == level and node > 0:
                    parent, level = node, level + 1
                depth, arrays = depth + 1, arrays << 1 | (byte == _ARRAY)
                continue
            at += 1

        at = skip_space(data, at, end)
        while depth > 0 and peek(data, at, end) == (_ARRAY if arrays & 1 else _OBJECT) + 2:
            if depth == level and parent > 0:
                if tree[parent].verbatim:
                    ends[tree[parent].column, row] = at + 1
                parent, level = tree[parent].parent, level - 1
            depth, arrays, at = depth - 1, arrays >> 1, skip_space(data, at + 1, end)
        if depth == 0 and at == end:
            return (cause if opened == _OBJECT else Cause.NOT_AN_OBJECT.value), to
        if depth == 0 or peek(data, at, end) != COMMA:
            return Cause.NOT_JSON.value, to
        at = skip_space(data, at + 1, end)


@kernel
def _scan(
    data: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    tree: np.ndarray,
    spellings: np.ndarray,
    out: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    causes: np.ndarray,
) -> int:
    to = np.int64(0)
    for row in range(len(firsts)):
        at, end = firsts[row], lasts[row]
        if end == at:
            causes[row] = Cause.NO_VALUE.value
        elif end - at > MAX_RECORD_BYTES:
            causes[row] = Cause.TOO_LARGE.value
        else:
            if end - at > REGISTRY_PREFIX and load_byte(data, at) == 0:
                at += REGISTRY_PREFIX
            elif end - at > 8 and load_word(data, at) & np.uint64(0xFFFFFF) == 0xBFBBEF:  # a byte-order mark
                at += 3
            at = skip_space(data, at, end)
            causes[row], to = _scan_record(data, at, end, tree, spellings, out, to, starts, ends, row)
            if causes[row] == Cause.NOT_JSON.value or causes[row] == Cause.TOO_DEEP.value:
                for column in range(len(starts)):
                    ends[column, row] = starts[column, row]
    return to  # type: ignore[return-value]
