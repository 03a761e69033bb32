"""A Kafka broker in memory, with faults on demand. It answers the requests of Ebbwatch's own client.

Only the socket is replaced, so retries, transactions and record batches are the real code.
`tests/streams/kafka/test_contract.py` holds it to a real broker's behaviour. It has no consumer groups.
"""

import asyncio
import itertools
import struct
import threading
import time
import uuid
from bisect import bisect_right
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from aiokafka.conn import AIOKafkaConnection
from aiokafka.errors import KafkaConnectionError
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from fastcrc.crc32 import iscsi as crc32c

from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka import client
from ebbwatch.streams.kafka.batch_reader import CONTROL, CRC_END, TRANSACTIONAL
from ebbwatch.streams.kafka.batch_writer import Producer, one_record, write_batches
from ebbwatch.streams.kafka.connection import Connection

HOST, PORT = "in-memory", 9092
DENIED, STORAGE_ERROR, HANG_UP, LOSE_ANSWER = 29, 56, "hang up", "lose the answer"

_OUT_OF_RANGE, _UNKNOWN_TOPIC, _TOO_LARGE, _EXISTS, _POLICY, _OLD_EPOCH, _UNKNOWN_ID = 1, 3, 10, 36, 44, 47, 49
_APIS = {
    0: ("produce", 7),
    1: ("fetch", 11),
    2: ("list_offsets", 3),
    3: ("metadata", 10),
    10: ("find_coordinator", 1),
    19: ("create_topics", 3),
    21: ("delete_records", 1),
    22: ("init_producer_id", 0),
    24: ("add_partitions", 0),
    25: ("add_offsets", 0),
    26: ("end_transaction", 0),
    28: ("commit_offsets", 0),
    32: ("describe_configs", 2),
    37: ("create_partitions", 1),
    44: ("alter_configs", 0),
}
_DEFAULTS = {
    "cleanup.policy": "delete",
    "max.message.bytes": "1048588",
    "message.timestamp.type": "CreateTime",
    "retention.bytes": "-1",
    "retention.ms": "604800000",
    "segment.bytes": "1073741824",
    "segment.ms": "604800000",
}
_BATCH_FIELDS = struct.Struct(">hiqqqhii")  # attributes, last delta, two times, producer, epoch, sequence, count


class _Stored(NamedTuple):
    end: int
    data: bytes


@dataclass
class _Log:
    batches: list = field(default_factory=list)
    start: int = 0
    end: int = 0
    open: dict = field(default_factory=dict)  # the first offset of each producer's open transaction
    aborted: list = field(default_factory=list)  # producer, first offset, and the marker's offset
    last: dict = field(default_factory=dict)  # by producer: its last batch's epoch and sequence, and its offset

    @property
    def stable_end(self):
        return min(self.open.values(), default=self.end)

    def append(self, batch):
        attributes, _, _, _, producer, epoch, sequence, count = _BATCH_FIELDS.unpack_from(batch, CRC_END)
        if attributes & TRANSACTIONAL and not attributes & CONTROL:
            if self.last.get(producer, [None])[0] == (epoch, sequence):
                return self.last[producer][1]
            self.last[producer] = ((epoch, sequence), self.end)
            self.open.setdefault(producer, self.end)
        offset, self.end = self.end, self.end + count
        self.batches.append(_Stored(self.end, offset.to_bytes(8) + batch[8:]))
        return offset

    def mark(self, producer, committed):
        first = self.open.pop(producer.id, None)
        if first is not None and not committed:
            self.aborted.append((producer.id, first, self.end))
        marker = bytearray(one_record(struct.pack(">hh", 0, committed), [bytes(6)]).sealed(producer))
        marker[CRC_END + 1] |= CONTROL
        marker[CRC_END - 4 : CRC_END] = crc32c(bytes(marker[CRC_END:])).to_bytes(4)
        self.append(bytes(marker))

    def read(self, offset, most_bytes):
        found, size, stable_end = [], 0, self.stable_end
        for at in range(bisect_right(self.batches, offset, key=lambda batch: batch.end), len(self.batches)):
            end, data = self.batches[at]
            if end > stable_end or (found and size + len(data) > most_bytes):
                break
            found.append(data)
            size += len(data)
        return b"".join(found), [(producer, first) for producer, first, marker in self.aborted if marker >= offset]


@dataclass
class _Topic:
    logs: list
    config: dict
    id: bytes = field(default_factory=lambda: uuid.uuid4().bytes)


@dataclass
class _Transaction:
    producer: Producer
    partitions: set = field(default_factory=set)
    offsets: dict = field(default_factory=dict)


@dataclass
class Fault:
    api: str
    topic: str | None
    outcome: int | str
    times: float
    strikes: int = 0

    def end(self):
        self.times = 0


class MemoryKafka:
    """Use it through the `memory_kafka` fixture, and give `address` as the broker. Threads may share it."""

    address = f"{HOST}:{PORT}"

    def __init__(self):
        self.topics, self.group_offsets = {}, {}
        self._transactions, self._producer_ids, self._faults = {}, itertools.count(), []
        self._lock, self._fetchers = threading.RLock(), defaultdict(set)

    def install(self, monkeypatch):
        def connection(host, port, **security):
            return _MemoryConnection(self) if host == HOST else Connection(host, port, **security)

        monkeypatch.setattr(client, "Connection", connection)
        return self

    # What tests do to it

    def fail(self, api, outcome, topic=None, times=float("inf")):
        """Requests such as "delete_records" get an error code, `HANG_UP` or `LOSE_ANSWER`, until `.end()`.

        A code for a `topic` goes to its partitions alone. For "end_transaction", `topic` is one that was written to.
        """
        assert api in {name for name, _ in _APIS.values()}
        self._faults.append(fault := Fault(api, topic, outcome, times))
        return fault

    def create_topic(self, name, partitions=1, config=None):
        config = {key: str(value) for key, value in (config or {}).items()}
        self.topics[name] = _Topic([_Log() for _ in range(partitions)], config)

    def delete_topic(self, name):
        with self._lock:
            del self.topics[name]

    def send(self, topic, keys, values, partition=0):
        with self._lock:
            for batch in write_batches(Text.of(keys), Text.of(values), {}, 100_000):
                self._append(topic, partition, batch.sealed())

    def restore(self, recorded, prefix):
        """Fill the topics from what `record_release.dump` gave, with every record at its own offset."""
        for name, number, offset, milliseconds, key, value, headers in recorded.iter_rows():
            logs = self.topics.setdefault(prefix + name, _Topic([], {})).logs
            logs += [_Log() for _ in range(number + 1 - len(logs))]
            log = logs[number]
            if milliseconds is not None:
                builder, log.end = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30), offset
                builder.append(0, milliseconds, key, value, [(each["name"], each["value"]) for each in headers])
                log.append(bytes(builder.build()))
                continue
            if log.end < offset:
                log.end = offset - 1
                log.mark(Producer(), committed=True)
            log.start = int(value)

    def records(self, topic):
        """Every committed record, as aiokafka decodes it."""
        with self._lock:
            logs = [(log.start, list(log.aborted), log.read(log.start, 1 << 40)[0]) for log in self.topics[topic].logs]
        for start, aborted, data in logs:
            batches = MemoryRecords(data)
            while batches.has_next():
                batch = batches.next_batch()
                gone = (who == batch.producer_id and first <= batch.base_offset < end for who, first, end in aborted)
                if not batch.is_control_batch and not any(gone):
                    yield from (record for record in batch if record.offset >= start)

    # How it answers

    async def answer(self, request):
        request = request.prepare({key: (version, version) for key, (_, version) in _APIS.items()})
        api = _APIS[request.API_KEY][0]
        await asyncio.sleep(0)
        if api == "fetch":
            await self._wait_for_records(request)
        with self._lock:
            outcome = next(filter(None, (self._strike(api, topic) for topic in self._scopes(api, request))), 0)
            if outcome != HANG_UP:
                fields = getattr(self, f"_{api}")(request, outcome if outcome != LOSE_ANSWER else 0)
        await asyncio.sleep(0)
        if outcome in (HANG_UP, LOSE_ANSWER):
            raise KafkaConnectionError("the broker hung up")
        return request.RESPONSE_TYPE(*fields)

    def _scopes(self, api, request):
        ending = api == "end_transaction" and self._transactions.get(request.transactional_id)
        return [None, *{topic for topic, _ in (ending.partitions if ending else ())}]

    def _strike(self, api, topic):
        for fault in self._faults:
            if (fault.api, fault.topic) == (api, topic) and fault.strikes < fault.times:
                fault.strikes += 1
                return fault.outcome
        return 0

    def _log(self, topic, number):
        logs = self.topics[topic].logs if topic in self.topics else []
        return logs[number] if number < len(logs) else None

    def _each(self, api, topics, code, failed, answer):
        """A partition's answer is its number, an error code, and what `answer` returns or else `failed`."""

        def one(topic, number, *asked):
            log = self._log(topic, number)
            found = code or self._strike(api, topic) or (answer(topic, number, log, *asked) if log else _UNKNOWN_TOPIC)
            return (number, found, *failed) if isinstance(found, int) else (number, 0, *found)

        return [(topic, [one(topic, *item) for item in items]) for topic, items in topics]

    def _setting(self, topic, name):
        return self.topics[topic].config.get(name, _DEFAULTS[name])

    def _append(self, topic, number, batch):
        offset = self._log(topic, number).append(batch)
        self._wake(topic, number)
        return offset

    def _wake(self, topic, number):
        for loop, arrived in self._fetchers.pop((topic, number), ()):
            with suppress(RuntimeError):  # its loop has closed
                loop.call_soon_threadsafe(arrived.set)

    async def _wait_for_records(self, request):
        wanted = [((topic, number), offset) for topic, items in request.topics for number, _, offset, *_ in items]
        fetcher = (asyncio.get_running_loop(), asyncio.Event())
        deadline = time.monotonic() + request.max_wait_time / 1000
        while time.monotonic() < deadline:
            with self._lock:
                if any(not (log := self._log(*place)) or log.stable_end != offset for place, offset in wanted):
                    return
                fetcher[1].clear()
                for place, _ in wanted:
                    self._fetchers[place].add(fetcher)
            with suppress(TimeoutError):
                async with asyncio.timeout(deadline - time.monotonic()):
                    await fetcher[1].wait()

    def _fetch(self, request, code):
        def answer(topic, number, log, _epoch, offset, _start, most_bytes):
            if not log.start <= offset <= log.end:
                return _OUT_OF_RANGE
            data, aborted = log.read(offset, most_bytes)
            return log.end, log.stable_end, log.start, aborted, -1, data

        return 0, 0, 0, self._each("fetch", request.topics, code, (-1, -1, -1, [], -1, b""), answer)

    def _produce(self, request, code):
        def answer(topic, number, log, batch):
            name, producer = request.transactional_id, _BATCH_FIELDS.unpack_from(batch, CRC_END)[4:6]
            if len(batch) > int(self._setting(topic, "max.message.bytes")):
                return _TOO_LARGE
            return (name and self._fencing(name, *producer)) or (self._append(topic, number, batch), -1, log.start)

        return self._each("produce", request.topics, code, (-1, -1, -1), answer), 0

    def _list_offsets(self, request, code):
        def answer(topic, number, log, at):
            return -1, log.start if at == -2 else log.stable_end if request.isolation_level else log.end

        return 0, self._each("list_offsets", request.topics, code, (-1, -1), answer)

    def _delete_records(self, request, code):
        def answer(topic, number, log, before):
            if "delete" not in self._setting(topic, "cleanup.policy"):
                return _POLICY
            if before > log.end:
                return _OUT_OF_RANGE
            log.start = max(log.start, before)
            log.batches = [batch for batch in log.batches if batch.end > log.start]
            return ()

        topics = self._each("delete_records", request.topics, code, (), answer)
        return 0, [(topic, [(number, -1, error) for number, error in items]) for topic, items in topics]

    def _metadata(self, request, code):
        def described(name):
            error = code or self._strike("metadata", name) or (0 if name in self.topics else _UNKNOWN_TOPIC)
            topic = _Topic([], {}) if error else self.topics[name]
            partitions = [(0, number, 0, 0, [0], [0], [], {}) for number in range(len(topic.logs))]
            return error, name, topic.id, False, partitions, 0, {}

        return 0, [(0, HOST, PORT, None, {})], "", 0, [described(name) for _, name, _ in request.topics], 0, {}

    def _find_coordinator(self, request, code):
        return 0, code, None, 0, HOST, PORT

    def _create_topics(self, request, code):
        def created(name, partitions, _replicas, _assignment, config):
            error = code or self._strike("create_topics", name) or _EXISTS * (name in self.topics)
            if not error and not request.validate_only:
                self.create_topic(name, partitions, dict(config))
            return name, error, None

        return 0, [created(*topic) for topic in request.create_topic_requests]

    def _create_partitions(self, request, code):
        for topic, (total, _) in () if code else request.topic_partitions:
            self.topics[topic].logs += [_Log() for _ in range(total - len(self.topics[topic].logs))]
        return 0, [(topic, code, None) for topic, _ in request.topic_partitions]

    def _describe_configs(self, request, code):
        def described(kind, topic, names):
            if error := code or _UNKNOWN_TOPIC * (topic not in self.topics):
                return error, None, kind, topic, []
            own = self.topics[topic].config
            entries = [(name, self._setting(topic, name), False, 1 if name in own else 5, False, []) for name in names]
            return 0, None, kind, topic, entries

        return 0, [described(*resource) for resource in request.resources]

    def _alter_configs(self, request, code):
        for _, topic, changes in () if code else request.resources:
            self.topics[topic].config |= {name: value for name, _, value in changes}
        return 0, [(code, None, kind, topic) for kind, topic, _ in request.resources]

    def _init_producer_id(self, request, code):
        name = request.transactional_id
        if code:
            return 0, code, -1, -1
        if old := self._transactions.get(name):
            self._finish(old, committed=False)
        producer = Producer(old.producer.id, old.producer.epoch + 1) if old else Producer(next(self._producer_ids), 0)
        self._transactions[name] = _Transaction(producer)
        return 0, 0, *producer

    def _fencing(self, name, producer_id, epoch):
        if name not in self._transactions or self._transactions[name].producer.id != producer_id:
            return _UNKNOWN_ID
        return _OLD_EPOCH * (self._transactions[name].producer.epoch != epoch)

    def _refusal(self, request, code):
        return code or self._fencing(request.transactional_id, request.producer_id, request.producer_epoch)

    def _add_partitions(self, request, code):
        def answer(topic, number, log):
            self._transactions[request.transactional_id].partitions.add((topic, number))
            return ()

        topics = [(topic, [(number,) for number in numbers]) for topic, numbers in request.topics]
        return 0, self._each("add_partitions", topics, self._refusal(request, code), (), answer)

    def _add_offsets(self, request, code):
        return 0, self._refusal(request, code)

    def _commit_offsets(self, request, code):
        def answer(topic, number, log, offset, _metadata):
            self._transactions[request.transactional_id].offsets[request.group_id, topic, number] = offset
            return ()

        return 0, self._each("commit_offsets", request.topics, self._refusal(request, code), (), answer)

    def _end_transaction(self, request, code):
        if not (code := self._refusal(request, code)):
            self._finish(self._transactions[request.transactional_id], request.transaction_result)
        return 0, code

    def _finish(self, transaction, committed):
        for place in transaction.partitions:
            if log := self._log(*place):
                log.mark(transaction.producer, committed)
                self._wake(*place)
        self.group_offsets |= transaction.offsets if committed else {}
        transaction.partitions, transaction.offsets = set(), {}


class _NoSocket(AIOKafkaConnection):
    is_open = False

    async def connect(self):
        self.is_open = True

    def connected(self):
        return self.is_open

    def close(self, reason=None, exc=None):
        self.is_open = False

    def send(self, request, expect_response=True):
        return self.kafka.answer(request)


class _MemoryConnection(Connection, _NoSocket):
    def __init__(self, kafka):
        super().__init__(HOST, PORT)
        self.kafka = kafka
