"""Topics filled from the simulator by a stock client: lz4, keyed by subscriber, one JSON event a record.

Every style of feed carries the same good events, so all must give the same alerts.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from confluent_kafka import Producer

import ebbwatch.models.simulation
from benchmarks.broker import PARTITIONS, Broker
from benchmarks.install import FOLDER, digest
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import CHUNK_ROWS, FIRST_NUMBER, Feed
from ebbwatch.models.simulation.records import json_values
from ebbwatch.models.simulation.scenario import Scenario

Chunks = Iterable[pl.DataFrame]
Records = tuple[list[str], list[bytes]]  # keys and values

DATA_VERSION = digest(
    *Path(__file__).parent.glob("*feeds.py"), *Path(ebbwatch.models.simulation.__file__).parent.glob("*.py")
)
BAD_ONE_IN = 100
MOST_QUEUED = 500_000


def _shuffled(chunks: Chunks) -> Chunks:
    return pl.concat(chunks).sample(fraction=1, shuffle=True, seed=0).iter_slices(CHUNK_ROWS)


def _with_extra_fields(chunks: Chunks) -> Chunks:
    serial = pl.col("event_id").cast(pl.Int64)
    device = pl.struct(model=pl.lit("box 4K"), firmware=serial % 7, tags=pl.concat_list(serial % 3, serial % 5))
    return (chunk.with_columns(region=pl.lit("north"), session=serial * 31, device=device) for chunk in chunks)


def _plain(chunk: pl.DataFrame) -> Records:
    return chunk["subscriber_id"].to_list(), json_values(chunk)


def _unix_times(chunk: pl.DataFrame) -> Records:
    lines = chunk.with_columns(pl.col("time").dt.epoch("s")).write_ndjson()
    return chunk["subscriber_id"].to_list(), lines.encode().splitlines()


_SPOILERS: tuple[Callable[[bytes], bytes], ...] = (
    lambda value: value[: len(value) // 2],
    lambda value: value.replace(b'"subscriber_id"', b'"subscriber"'),
    lambda value: value.replace(b'"time":"', b'"time":"around ').replace(b'Z"', b'"'),
    lambda value: value.replace(b'"price":', b'"price":1e99,"x":').replace(b'"amount":', b'"amount":1e99,"x":'),
)


def _with_bad_records(chunk: pl.DataFrame) -> Records:
    """Every hundredth record gets a copy: cut short, or with no id, a bad time or too much money."""
    keys, values = _plain(chunk)
    for place in reversed(range(0, len(values), BAD_ONE_IN)):
        keys.insert(place + 1, keys[place])
        values.insert(place + 1, _SPOILERS[place // BAD_ONE_IN % len(_SPOILERS)](values[place]))
    return keys, values


@dataclass(frozen=True)
class Style:
    """`share` is the part of the subscribers that it holds, where all would take too long to send."""

    name: str
    arrange: Callable[[Chunks], Chunks] = iter
    encode: Callable[[pl.DataFrame], Records] = _plain
    partitions: int = PARTITIONS
    producer: dict[str, int] = field(default_factory=dict)
    share: float = 1
    in_time_order: bool = True
    source: str = ""  # the `where` and `set` of a source that reads it, in TOML


TIDY = Style("tidy")
UNTIDY = (
    Style("shuffled", arrange=_shuffled, in_time_order=False),
    Style("bad-records", encode=_with_bad_records),
    Style("single-records", producer={"batch.num.messages": 1, "acks": 1}, share=0.1),
    Style("64-partitions", partitions=64),
    Style("unix-times", encode=_unix_times),
    Style("extra-fields", arrange=_with_extra_fields),
)


@dataclass(frozen=True)
class Topic:
    """It holds the whole history of the first `subscribers` of its scenario, by the number in their id."""

    name: str
    service: Service
    records: int
    subscribers: int
    source: str = ""

    def holds(self, subscriber_id: str) -> bool:
        return int(subscriber_id[1:]) < FIRST_NUMBER + self.subscribers


def filled(broker: Broker, service: Service, scenario: Scenario, style: Style, share: float = 1) -> Topic:
    """The topic of that feed, filled now unless an earlier run left it whole."""
    subscribers = round(scenario.subscribers * min(share, style.share))
    name = f"{service}-{style.name}-{scenario.events}-{scenario.subscribers}-{subscribers}-{DATA_VERSION}"
    receipt = FOLDER / "kafka" / f"{name}.filled"
    if not receipt.exists() or int(receipt.read_text()) != broker.records_in(name):
        print(f"Filling {name}", file=sys.stderr)
        broker.delete(*{name} & set(broker.topics()))
        broker.create(name, style.partitions)
        chunks = style.arrange(_history_of_first(subscribers, Feed(service, scenario)))
        receipt.write_text(str(send(broker, name, map(style.encode, chunks), style.producer)))
    return Topic(name, service, int(receipt.read_text()), subscribers, style.source)


def send(broker: Broker, topic: str, batches: Iterable[Records], settings: dict[str, int]) -> int:
    producer = Producer(
        {
            "bootstrap.servers": broker.address,
            "compression.type": "lz4",
            "queue.buffering.max.messages": 10 * MOST_QUEUED,
            "delivery.report.only.error": True,
            **settings,
        }
    )
    produce, sent = producer.produce, 0
    for keys, values in batches:
        for key, value in zip(keys, values, strict=True):
            produce(topic, value, key)
        sent += len(keys)
        while len(producer) > MOST_QUEUED:
            producer.poll(0.01)
    producer.flush()
    if (held := broker.records_in(topic)) != sent:
        raise RuntimeError(f"{topic} holds {held:,} records of the {sent:,} sent")
    return sent


def _history_of_first(subscribers: int, feed: Feed) -> Iterator[pl.DataFrame]:
    number = pl.col("subscriber_id").str.slice(1).cast(pl.Int64)
    return (chunk.filter(number < FIRST_NUMBER + subscribers) for chunk in feed.history())
