"""From a fetch of an input topic to checked events, by all the sources that read the topic."""

import time
from typing import NamedTuple

import numpy as np

from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.load_header import is_loaded
from ebbwatch.streams.inputs.source_set import SourceSet
from ebbwatch.streams.inputs.topic_source import Arrived, Found, SourceOutcome, TopicContext, TopicSource
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.settings.sources import Source


class Decoded(NamedTuple):
    causes: np.ndarray  # of each record. One that any source rejects is rejected whole, so it can be sent again.
    is_skipped: np.ndarray  # of each record: no source takes it
    found: list[Found]  # at most one for each service


class Decoder:
    """Raises `InputError` if a source's mapping is faulty."""

    def __init__(self, topic: str, sources: SourceSet, context: TopicContext) -> None:
        self.sources = [TopicSource(source, context) for source in sources.all() if source.topic == topic]
        self.context = context
        self.services = [service for service in Service if topic in sources.topics_of(service)]
        unmapped = Source(name=topic, service=self.sources[0].source.service, topic=topic)
        self._loaded = TopicSource(unmapped, context, is_loaded=True)
        # Change streams follow each delete with a null value, by which Kafka compacts the topic.
        self._skips_tombstones = any(source.topic == topic for source in sources.sources)

    def decode(self, records: Records) -> Decoded:
        """The registry must have fetched the records' schemas."""
        if records.is_unreadable:
            return Decoded(np.array([Cause.UNREADABLE_BATCH], np.uint8), np.zeros(1, bool), [])
        causes, is_taken = np.zeros(records.size, np.uint8), np.zeros(records.size, bool)
        outcomes = self._outcomes(records)
        for outcome in reversed(outcomes):  # the first source's cause stands
            is_taken[outcome.records] = True
            rejected = np.flatnonzero(outcome.causes)
            causes[outcome.records[rejected]] = outcome.causes[rejected]
        found = [each for outcome in outcomes for each in outcome.found]
        by_service = ([each for each in found if each.service is service] for service in Service)
        return Decoded(causes, ~is_taken, [_joined(own, causes) for own in by_service if own])

    def _outcomes(self, records: Records) -> list[SourceOutcome]:
        """What `load` sent has the standard names, whatever the mapping."""
        times = np.where(records.milliseconds > 0, records.milliseconds / 1000, time.time())
        arrived = Arrived(records.values, times, records.offsets, np.arange(records.size))
        is_mapped = ~(is_own := is_loaded(records))
        if self._skips_tombstones:
            is_mapped &= records.values.starts >= 0
        shares = [(self._loaded, is_own), *((source, is_mapped) for source in self.sources)]
        return [source.outcome(arrived.where(share)) for source, share in shares if share.any()]


def _joined(parts: list[Found], causes: np.ndarray) -> Found:
    """In the records' order, on which a shard relies to drop repeats."""
    if len(parts) == 1:
        return parts[0]
    good = [np.flatnonzero(causes[part.records] == 0) for part in parts]
    events = Events.join([part.events.take(rows) for part, rows in zip(parts, good, strict=True)])
    records = np.concatenate([part.records[rows] for part, rows in zip(parts, good, strict=True)])
    order = records.argsort(kind="stable")
    return Found(parts[0].service, events.take(order), records[order])
