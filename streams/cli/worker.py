"""`ebbwatch worker`: one Faust worker."""

import os
import signal
import sys

from ebbwatch.models.genres.options import GenreOptions
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.triggers.options import TriggerOptions
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.logs import start_logging
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import KindOptions
from ebbwatch.streams.settings.kafka import KafkaOptions, TopicOptions
from ebbwatch.streams.settings.references import ReferenceOptions
from ebbwatch.streams.settings.registry import RegistryOptions
from ebbwatch.streams.settings.serving import RedisOptions, WebOptions
from ebbwatch.streams.settings.worker import LogOptions, WorkerOptions

app = new_app()


@app.command()
@with_settings(
    KafkaOptions,
    TopicOptions,
    Rules,
    SegmentOptions,
    GenreOptions,
    TriggerOptions,
    WorkerOptions,
    RedisOptions,
    WebOptions,
    KindOptions,
    ReferenceOptions,
    RegistryOptions,
    LogOptions,
)
def worker(settings: Settings) -> None:
    """Run one worker. Start more to scale. SIGTERM or Ctrl-C makes it commit and leave."""
    start_logging(settings)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: os._exit(0))  # nothing is begun yet

    from ebbwatch.streams.commands.worker import work_until_stopped

    status = work_until_stopped(settings)
    sys.stderr.flush()
    os._exit(status)  # a thread may still be waiting on a dead broker
