"""Decodes records as an intake does, with no broker."""

import asyncio
import json

import numpy as np

from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.decoding import Decoder
from ebbwatch.streams.inputs.registry import Registry
from ebbwatch.streams.inputs.source_set import SourceSet
from ebbwatch.streams.inputs.topic_source import TopicContext
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.settings import Settings


def decoder_of(*sources, catalogue=None, **given):
    """Each source is for the topic `feed`, and by default for prepaid."""
    sources = [{"name": f"s{at}", "service": "prepaid", "topic": "feed", **own} for at, own in enumerate(sources)]
    settings = Settings(source=sources, **given)
    stored = SourceSet({} if sources else {"prepaid": ["feed"]}).updated(settings)
    registry = Registry(stored.schema_registry, settings)
    return Decoder("feed", stored, TopicContext(registry, settings.timezone, settings.ids, stored.kind, catalogue))


def decode(decoder, values, first_offset=0):
    texts = Text.of(json.dumps(value) if isinstance(value, dict) else value for value in values)
    offsets, blank = np.arange(len(values)) + first_offset, Text.of([None] * len(values))
    asyncio.run(decoder.context.registry.fetch(texts))
    return decoder.decode(Records(offsets, np.zeros(len(values), np.int64), blank, texts, blank, len(values)))


def causes_of(decoded):
    return [Cause(cause).name.lower() if cause else None for cause in decoded.causes]


def accepted(decoded, service=Service.PREPAID):
    [found] = [each for each in decoded.found if each.service == service]
    assert (np.diff(found.records) >= 0).all()
    return found.events.take(np.flatnonzero(decoded.causes[found.records] == 0))
