"""Our reader and writer of record batches are held to aiokafka's."""

import struct

import cramjam
import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka import inflating
from ebbwatch.streams.kafka.batch_reader import MOST_RECORDS, FetchAnswer, read_answers, read_batches
from ebbwatch.streams.kafka.batch_writer import Batch, one_record, write_batches
from ebbwatch.streams.kafka.inflating import MOST_INFLATED_BYTES

BYTES = st.none() | st.binary(max_size=70) | st.binary(min_size=1, max_size=3).map(lambda part: part * 3000)
RECORDS = st.lists(st.tuples(BYTES, BYTES, st.binary(max_size=70)), min_size=1, max_size=70)
seeded = settings(max_examples=100, derandomize=True, deadline=None)


def built(records, base_offset, codec=0):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 30)
    for delta, (key, value, header) in enumerate(records):
        builder.append(delta, 5000 - delta, key, value, [("h", header)])
    return struct.pack(">q", base_offset) + bytes(builder.build())[8:]


@seeded
@given(batches=st.lists(st.tuples(RECORDS, st.integers(0, 4)), min_size=1, max_size=4), skipped=st.integers(0, 3))
def test_what_aiokafka_writes_in_any_codec_is_read(batches, skipped):
    fetched, expected = b"", []
    for records, codec in batches:
        fetched += built(records, len(expected), codec)
        expected += [(*record, 5000 - delta) for delta, record in enumerate(records)]
    read = read_batches(fetched + fetched[:65], skipped)
    found = [(read.key(i), read.value(i), read.headers(i)["h"], read.milliseconds[i]) for i in range(read.size)]
    assert found == expected[skipped:]
    assert read.offsets.tolist() == list(range(skipped, len(expected)))
    assert read.next_offset == max(len(expected), skipped)


@seeded
@given(records=RECORDS, limit=st.integers(100, 20_000))
def test_aiokafka_reads_what_is_written(records, limit):
    keys, values, headers = map(Text.of, zip(*records, strict=True))
    batches = list(write_batches(keys, values, {"h": headers, "same": b"always"}, limit))
    assert all(len(batch.sealed()) <= limit or batch.records == 1 for batch in batches)
    batches += [one_record(b"k", [b"in ", b"pieces"]), one_record(None, None)]
    stored, found = MemoryRecords(b"".join(batch.sealed() for batch in map(Batch.compressed, batches))), []
    while stored.has_next():
        batch = stored.next_batch()
        assert batch.validate_crc()
        found += [(record.key, record.value, list(record.headers)) for record in batch]
    written = [(key, value, [("h", header), ("same", b"always")]) for key, value, header in records]
    assert found == [*written, (b"k", b"in pieces", []), (None, None, [])]


@seeded
@given(partitions=st.lists(st.tuples(RECORDS, st.integers(0, 4), st.integers(0, 3)), min_size=1, max_size=4))
def test_partitions_read_together_give_what_each_gives_alone(partitions):
    batches = [(built(records, 1, codec), offset) for records, codec, offset in partitions]
    answers = [FetchAnswer(batch + batch[:-1], offset) for batch, offset in batches]
    together, alone = read_answers(answers), [read_batches(*answer) for answer in answers]
    found = [
        (together.answers[i], together.records.offsets[i], together.records.value(i))
        for i in range(together.records.size)
    ]
    assert found == [(at, each.offsets[i], each.value(i)) for at, each in enumerate(alone) for i in range(each.size)]
    assert together.next_offsets == [each.next_offset for each in alone]


def test_a_read_that_stops_early_passes_nothing_of_the_later_partitions():
    small, large = built([(b"k", b"v", b"")], 7), built([(None, bytes(20 << 20), b"")], 0, codec=4)
    read = read_answers([FetchAnswer(small, 7), FetchAnswer(large + small, 0), FetchAnswer(small, 7)])
    assert (read.answers.tolist(), read.next_offsets) == ([0, 1], [8, 7, 7])


def test_a_damaged_batch_is_refused():
    with pytest.raises(EbbwatchError, match="checksum"):
        read_batches(built([(b"k", b"value", b"")], 0).replace(b"value", b"vaLue"), 0)


def test_one_read_stops_early_when_batches_inflate_hugely():
    fetched = b"".join(built([(None, bytes(20 << 20), b"")], offset, codec=4) for offset in range(3))
    read = read_batches(fetched, 0)
    assert (read.size, read.next_offset, len(read.values[0])) == (1, 1, 20 << 20)


@pytest.mark.parametrize("codec", [1, 2, 3, 4])
def test_a_batch_that_inflates_past_the_limit_comes_whole_and_its_neighbours_are_read(codec):
    small, huge = (b"k", b"v", b""), built([(None, bytes(MOST_INFLATED_BYTES // 2), b"")] * 2, 1, codec)
    batches = [built([small], 0, codec), huge, built([small], 3, codec)]
    reads = [read_batches(b"".join(batches[at:]), offset) for at, offset in enumerate([0, 1, 3])]
    found = [(read.size, read.values[0], read.is_unreadable, read.next_offset) for read in reads]
    assert found == [(1, b"v", False, 1), (1, huge, True, 3), (1, b"v", False, 4)]


def test_small_lz4_batches_in_a_row_are_all_read_or_else_refused(monkeypatch):
    fetched = b"".join(built([(None, b"%d" % offset * 50, b"")], offset, codec=3) for offset in range(100))
    assert read_batches(fetched, 0).values.to_list() == [str(offset) * 50 for offset in range(100)]

    def first_frame_only(frames, out):  # as cramjam did before 2.14
        return cramjam.lz4.decompress_into(frames[:4] + frames.split(frames[:4])[1], out)

    monkeypatch.setitem(inflating._CODECS, 3, first_frame_only)
    with pytest.raises(EbbwatchError, match="does not hold the records"):
        read_batches(fetched, 0)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(changes=st.dictionaries(st.integers(0, 40), st.integers(0, 255), max_size=4), count=st.integers(1, 5))
def test_no_length_in_a_batch_leads_outside_it(changes, count):
    body = bytearray(next(write_batches(b"key", Text.of(["value"] * 3), {}, 1000)).body)
    for at, byte in changes.items():
        body[at] = byte
    fetched = Batch(bytes(body), count).sealed()
    try:
        read = read_batches(fetched, 0)
    except EbbwatchError:
        assert changes or count > 3
        return
    for text in (read.keys, read.values, read.packed_headers):
        assert ((text.starts >= -1) & (text.starts <= text.ends) & (text.ends <= len(fetched))).all()


def test_a_batch_of_very_many_records_is_read_in_parts():
    count = MOST_RECORDS + 10
    fetched = next(write_batches(None, Text.of([None] * count), {}, 1 << 24)).compressed().sealed()
    first = read_batches(fetched, 0)
    rest = read_batches(fetched, first.next_offset)
    assert (first.size, rest.offsets[0], rest.size, rest.next_offset) == (MOST_RECORDS, MOST_RECORDS, 10, count)
