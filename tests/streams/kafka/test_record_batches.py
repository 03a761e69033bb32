"""Our reader and writer of record batches are held to aiokafka's."""

import struct

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.batch_reader import read_batches
from ebbwatch.streams.kafka.batch_writer import Batch, one_record, write_batches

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


def test_a_damaged_batch_is_refused():
    with pytest.raises(EbbwatchError, match="checksum"):
        read_batches(built([(b"k", b"value", b"")], 0).replace(b"value", b"vaLue"), 0)


def test_one_read_stops_early_when_batches_inflate_hugely():
    fetched = b"".join(built([(None, bytes(80 << 20), b"")], offset, codec=4) for offset in range(3))
    read = read_batches(fetched, 0)
    assert (read.size, read.next_offset) == (1, 1)
