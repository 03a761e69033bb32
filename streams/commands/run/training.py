"""What `train` does on files."""

from pathlib import Path

from ebbwatch.models.engine.engine import Engine
from ebbwatch.streams.commands.run.learning import conclude
from ebbwatch.streams.commands.run.reading import read_shards
from ebbwatch.streams.commands.run.summary import note_input
from ebbwatch.streams.results.training import Trained, train_service
from ebbwatch.streams.settings import Settings


def train_on_files(settings: Settings, as_of: int | None, rejected: Path, *, stratify: bool) -> list[Trained]:
    """Rejected rows go to the file `rejected`."""
    trained = []
    for taken in read_shards(settings, as_of, rejected).values():
        findings = conclude(Engine(taken.shard), taken.as_of, settings)
        note_input(findings, taken)
        trained.append(train_service(findings, stratify=stratify))
    return trained
