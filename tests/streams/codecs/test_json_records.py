"""The scanner is fuzzed against Python's own JSON reader."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbwatch.models.events.causes import MAX_NESTING, Cause
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.json_records import scan, scan_keys

GOOD = b'{"subscriber_id":"neighbour","time":"2024-03-01","genres":["a","b"]}'
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["time", "subscriber_id", "x"]), inner),
    max_leaves=8,
)


def scan_between_neighbours(values):
    columns, causes = scan(Text.of([part for value in values for part in (GOOD, value)] + [GOOD]), Service.VOD)
    read = {name: column.to_list() for name, column in columns.items()}
    assert not causes[::2].any()
    assert (set(read["subscriber_id"][::2]), set(read["genres"][::2])) == ({"neighbour"}, {"a|b"})
    return {name: column[1::2] for name, column in read.items()}, causes[1::2].tolist()


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    subscriber=st.text(),
    genres=st.lists(st.text()),
    extra=VALUES,
    ascii_only=st.booleans(),
    indent=st.sampled_from([None, 2, "\t"]),
    prefix=st.sampled_from([b"", b"\0\0\0\0\x07", b'\0{\n"}', b"\xef\xbb\xbf", b" \r\n"]),
)
def test_fields_are_read_however_the_json_is_written(subscriber, genres, extra, ascii_only, indent, prefix):
    record = {"before": extra, "subscriber_id": subscriber, "genres": genres, "after": extra}
    value = prefix + json.dumps(record, ensure_ascii=ascii_only, indent=indent).encode()
    read, causes = scan_between_neighbours([value])
    assert (causes, read["subscriber_id"], read["genres"], read["time"]) == (
        [0],
        [subscriber],
        ["|".join(genres)],
        [""],
    )


def python_reads(value):
    def refuse(_):
        raise ValueError

    try:
        parsed = json.loads(value.decode(), parse_constant=refuse)
        json.dumps(parsed, ensure_ascii=False).encode()  # half of a surrogate pair is no text
    except ValueError:
        return Cause.NOT_JSON
    return parsed if isinstance(parsed, dict) else Cause.NOT_AN_OBJECT


def test_damaged_records_are_judged_as_python_judges_them():
    chance = random.Random(0)
    whole = '{"subscriber_id":"ç\\u00e9\\ud83d\\ude00€😀\\n","price":-1.5e+3,"x":[true,false,null,{"a":[]}],"time":10}'
    pieces = [bytes([byte]) for byte in b'{}[]",:\\ue.-+01 \n\x1f\x7f\x80\xc0\xe0\xed\xa0\xf4\x90\xff'] + [b""]
    values = []
    for _ in range(60_000):
        value = bytearray(whole.encode())
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(value) + 1)
            value[at : at + chance.choice([0, 1, 1, 1, 2, 500])] = chance.choice(pieces)
        values.append(bytes(value) or b" ")
    read, causes = scan_between_neighbours(values)
    for value, cause, subscriber in zip(values, causes, read["subscriber_id"], strict=True):
        expected = python_reads(value)
        if isinstance(expected, Cause):
            assert cause == expected, value
        else:
            assert cause not in (Cause.NOT_JSON, Cause.NOT_AN_OBJECT), value
            assert cause or subscriber == str(expected.get("subscriber_id", "")), value
    assert 1000 < causes.count(0) < 59_000


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, Cause.NO_VALUE),
        (GOOD + b"\n" + GOOD, Cause.NOT_JSON),
        (b'{"subscriber_id":"open', Cause.NOT_JSON),
        (b"[" + GOOD + b"]", Cause.NOT_AN_OBJECT),
        (b'{"a":' * MAX_NESTING + b"1" + b"}" * MAX_NESTING, Cause.FINE),
        (b'{"a":' + b"[" * 100_000, Cause.TOO_DEEP),
    ],
    ids=range(6),
)
def test_no_value_takes_its_neighbours_place(value, cause):
    assert scan_between_neighbours([value])[1] == [cause]


def test_fields_can_go_by_other_names():
    value = b'{"subscriber_id":"no","a_rather_long_customer_number":"yes","a_rather_long_customer_numbeR":"no"}'
    columns, _ = scan_keys(Text.of([value]), {"subscriber_id": "a_rather_long_customer_number"})
    assert columns["subscriber_id"].to_list() == ["yes"]


KEYS = st.sampled_from("abc")
TREES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3) | st.lists(st.integers(), max_size=3),
    lambda inner: st.dictionaries(KEYS, inner) | st.lists(st.dictionaries(KEYS, inner), max_size=1),
    max_leaves=12,
)


def spelled(value):
    if isinstance(value, list):
        return "|".join(map(spelled, value))
    return (
        "{" if isinstance(value, dict) else value if isinstance(value, str) else json.dumps(value).replace("null", "")
    )


@settings(max_examples=300, derandomize=True, deadline=None)
@given(record=st.dictionaries(KEYS, TREES), paths=st.lists(st.lists(KEYS, min_size=1, max_size=3), max_size=5))
def test_nested_keys_are_read_as_python_reads_them(record, paths):
    keys = {".".join(path): ".".join(path) for path in paths}
    values = Text.of([json.dumps(record, indent=1)])
    plain, verbatim = scan_keys(values, keys).columns, scan_keys(values, keys, list(keys)).columns
    for key in keys:
        value = record
        for step in key.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        assert plain[key].to_list() == [spelled(value)]
        assert json.loads(verbatim[key][0] or "{}") == (value if isinstance(value, dict) else {})


def test_a_key_with_a_dot_is_read_too():
    assert scan_keys(Text.of(['{"a.b": 1}', '{"a": {"b": 2}}']), {"x": "a.b"}).columns["x"].to_list() == ["1", "2"]
