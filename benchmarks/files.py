"""Simulated files, kept under `.cache/` for later runs."""

from pathlib import Path

import polars as pl

from benchmarks.feeds import DATA_VERSION
from benchmarks.install import FOLDER
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.streams.commands.simulate.files import write_events

SHAPES = {"simulated": None} | {
    f"{rows}-{name}": (rows, power) for rows in (5, 50, 500) for name, power in (("even", 1), ("skewed", 4))
}
"""Rows a subscriber, and the power that skews them. At 4, a hundredth of the subscribers have a third of the rows."""


def simulated_file(service: Service, scenario: Scenario, suffix: str) -> tuple[Path, int]:
    """The file, and its number of rows."""
    path = FOLDER / "files" / f"{service}-{scenario.events}-{scenario.subscribers}-{DATA_VERSION}.{suffix}"
    receipt = path.with_name(f"{path.name}.rows")
    if not (path.exists() and receipt.exists()):
        path.parent.mkdir(parents=True, exist_ok=True)
        receipt.write_text(str(write_events(Feed(service, scenario).history(), path)))
    return path, int(receipt.read_text())


def shaped_file(service: Service, scenario: Scenario, suffix: str, shape: str) -> tuple[Path, int]:
    """The simulated events, dealt anew among more or fewer subscribers. A repeated event keeps its subscriber."""
    if (dealt := SHAPES[shape]) is None:
        return simulated_file(service, scenario, suffix)
    source, rows = simulated_file(service, scenario, "parquet")
    path, (rows_each, power) = source.with_name(f"{source.stem}-{shape}.{suffix}"), dealt
    if not path.exists():
        place = (pl.col("event_id").hash(seed=1) / 2.0**64) ** power
        number = (place * max(rows // rows_each, 1)).cast(pl.Int64)
        events = pl.scan_parquet(source).with_columns(subscriber_id=(number + 905_000_000_000).cast(pl.String))
        write_events(events.collect_batches(chunk_size=1_000_000), path)
    return path, rows
