"""`train` from a Parquet file to its report, scoring in memory, and early warning on three public logs.

The simulated bases have one subscriber for every 500 and every 10 of `--events`: by default 20,000 with 150
events each, and a million with 30. Training samples 50,000 of them, and its study 20,000.
On a public log, `train` and `run --model` see nothing after the cut; the months after it give the outcomes.
"""

import statistics
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import Timer

import numpy as np
import polars as pl

from benchmarks.files import simulated_file
from benchmarks.plan import AS_OF, Plan, Row
from benchmarks.processes import EBBWATCH, seconds_of
from ebbwatch.models.calendar import day_of
from ebbwatch.models.events.kinds import INPUT_NAMES, Service
from ebbwatch.models.risk.evaluation import auc_of
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.models.state.history import History
from ebbwatch.streams.commands.run.reading import read_shards
from ebbwatch.streams.results.model_folder import read_models
from ebbwatch.streams.settings import load_settings
from tests.support.data import FOLDER

CUTS = [
    ("cdnow.csv", "--rentals", date(1997, 11, 30)),
    ("cdnow.csv", "--rentals", date(1997, 8, 15)),
    ("mathoverflow.csv.gz", "--usage", date(2014, 12, 31)),
    ("mathoverflow.csv.gz", "--usage", date(2012, 3, 10)),
    ("movietweetings.csv.gz", "--rentals", date(2013, 6, 30)),
]


def measure(plan: Plan) -> Iterator[Row]:
    yield from early_warning()
    for service in plan.services:
        for subscribers, events_each in ((plan.events // 500, 150), (plan.events // 10, 30)):
            scenario = Scenario(day_of(AS_OF), subscribers, events=subscribers * events_each)
            yield _timed(service, scenario, plan.repeats)


def early_warning() -> Iterator[Row]:
    """Logs that are not in the folder of public logs are skipped."""
    for name, option, cut in CUTS:
        if (FOLDER / name).exists():
            with TemporaryDirectory() as folder:
                inputs = [option, FOLDER / name, "--as-of", cut, "--out", folder]
                seconds_of([EBBWATCH, "train", *inputs])
                seconds_of([EBBWATCH, "run", *inputs, "--model", folder])
                found = quality(Path(folder, "profiles.csv"), FOLDER / name, cut)
            yield {"data": f"{name} at {cut}"} | {
                key: f"{value:.3f}" if isinstance(value, float) else value for key, value in found.items()
            }


def quality(profiles: Path, log: Path, cut: date) -> Row:
    """Outcomes are worked out from the log's own rows, for those whose threshold it reaches."""
    uses = pl.read_csv(log, infer_schema=False).select("subscriber_id", day=pl.col("time").str.head(10).str.to_date())
    day = pl.col("day")
    around = uses.group_by("subscriber_id").agg(last=day.filter(day <= cut).max(), next=day.filter(day > cut).min())
    deadline = pl.col("last").dt.offset_by(pl.format("{}mo", pl.col("beta") + 2)).dt.month_end()
    scored = (
        pl.read_csv(profiles, schema_overrides={"subscriber_id": pl.String, "risk": pl.Float64})
        .drop_nulls("risk")
        .join(around, "subscriber_id")
        .filter(deadline <= uses["day"].max())
        .select(
            "risk",
            churned=(pl.col("next") > deadline).fill_null(True),
            silence=(cut - pl.col("last")).dt.total_days(),
            active=pl.col("status") == "active",
        )
    )
    risk, churned, silence, active = (column.to_numpy() for column in scored)
    return {
        "subscribers": len(risk),
        "AUC": auc_of(churned, risk),
        "AUC, active": auc_of(churned[active], risk[active]),
        "baseline AUC": auc_of(churned, silence),
        "baseline AUC, active": auc_of(churned[active], silence[active]),
        "mean risk": float(risk.mean()),
        "churned": float(churned.mean()),
    }


def _timed(service: Service, scenario: Scenario, repeats: int) -> Row:
    path, rows = simulated_file(service, scenario, "parquet")
    settings = load_settings(None, {INPUT_NAMES[service]: [path]})
    with TemporaryDirectory() as folder:
        command = [EBBWATCH, "train", f"--{INPUT_NAMES[service]}", path, "--as-of", AS_OF, "--out", folder]
        training = [seconds_of(command) for _ in range(repeats)]
        model = read_models(Path(folder), settings.rules)[service]
    everyone = read_shards(settings, scenario.last_day)[service].shard.history()
    playing = np.flatnonzero(~np.isnan(model.score(everyone, settings.rules, scenario.last_day)["risk"]))
    history = everyone.take(np.resize(playing, scenario.subscribers))  # repeated, so that all get every score

    def scoring_seconds(subscribers: History) -> float:
        return statistics.median(
            Timer(lambda: model.score(subscribers, settings.rules, scenario.last_day)).repeat(repeats, 1)
        )

    return {
        "data": f"simulated {service}, {rows:,} events",
        "subscribers": scenario.subscribers,
        "train s": statistics.median(training),
        "score s": scoring_seconds(history),
        "score ten, ms": 1000 * scoring_seconds(history.take(np.arange(10))),
    }
