"""The usage backlog as nested JSON with a `where` and seven expressions, and as Avro, against Flink.

Flink reads the same records with code written for them: Jackson's streaming parser, and Avro's binary decoder
with no registry. Ebbwatch asks a stand-in registry once. Every feed must give the tidy feed's alerts.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.measures.untidy import against_tidy
from benchmarks.plan import Plan, Row
from benchmarks.source_feeds import AVRO_SCHEMA, SOURCES
from ebbwatch.models.events.kinds import Service
from tests.support.registry import RegistryFront, answers_with


def measure(plan: Plan) -> Iterator[Row]:
    with (
        TemporaryDirectory(prefix="ebbwatch-benchmark-") as folder,
        RegistryFront(Path(folder), answers_with(AVRO_SCHEMA)) as registry,
        patch.dict(os.environ, {f"EBBWATCH_{name.upper()}": value for name, value in registry.settings.items()}),
    ):
        yield from against_tidy(plan, Service.PREPAID, SOURCES)
