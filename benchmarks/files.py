"""Simulated files, kept under `.cache/` for later runs."""

from pathlib import Path

from benchmarks.feeds import DATA_VERSION
from benchmarks.install import FOLDER
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.streams.commands.simulate.files import write_events


def simulated_file(service: Service, scenario: Scenario, suffix: str) -> tuple[Path, int]:
    """The file, and its number of rows."""
    path = FOLDER / "files" / f"{service}-{scenario.events}-{scenario.subscribers}-{DATA_VERSION}.{suffix}"
    receipt = path.with_name(f"{path.name}.rows")
    if not (path.exists() and receipt.exists()):
        path.parent.mkdir(parents=True, exist_ok=True)
        receipt.write_text(str(write_events(Feed(service, scenario).history(), path)))
    return path, int(receipt.read_text())
