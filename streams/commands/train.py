"""What `train` does on a namespace."""

from collections.abc import Iterator
from pathlib import Path

from ebbwatch.models.calendar import date_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.errors import InputError, NotEnoughData
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.state.rewinding import rewound
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.folder import results_folder
from ebbwatch.streams.results.training import TRAINING_FILES, Trained, train_service, write_training
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.loading import unfinished_loads
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.risk_models import training_shards


async def read_findings(namespace: Namespace, as_of: int | None) -> list[Findings]:
    """Each service that has subscribers and a closed day, as of that day or of the earlier `as_of`."""
    for unfinished in unfinished_loads(namespace):
        raise NotEnoughData(f"half a history would teach the wrong lesson: {unfinished}")
    found = []
    for service in Service:
        if engines := await training_shards(namespace, service):
            warnings = list(_warnings(namespace, engines))
            found.append(Findings([_as_of(engine, as_of) for engine in engines], warnings=warnings))
    if not found:
        raise NotEnoughData(
            f"namespace {namespace.name} has no events with a closed day. Load a history, with --as-of."
        )
    return found


def train_into(out: Path, services: list[Findings], *, stratify: bool) -> list[Trained]:
    with results_folder(out, TRAINING_FILES) as folder:
        trained = [train_service(findings, stratify=stratify) for findings in services]
        write_training(folder, trained)
    return trained


def _warnings(namespace: Namespace, engines: list[Engine]) -> Iterator[str]:
    shards = namespace.progress.values(folders.shards(engines[0].shard.service)).values()
    read, everyone = sum(len(engine.shard) for engine in engines), sum(each.subscribers for each in shards)
    if len(engines) < sum(each.subscribers > 0 for each in shards):
        yield f"Counts are of a uniform sample: {read:,} of {everyone:,} subscribers."


def _as_of(engine: Engine, day: int | None) -> Engine:
    shard = engine.shard
    if day is None:
        return engine
    if day > shard.as_of:
        raise InputError(f"--as-of is later than {date_of(shard.as_of)}, the last day that {shard.service} has closed")
    earlier = Engine(rewound(shard, day))
    if engine.segment_model:
        earlier.use_segments(engine.segment_model)
    earlier.take_outputs()
    return earlier
