"""The main job on files, from the inputs to a results folder."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ebbwatch.models.calendar import date_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.errors import NotEnoughData
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.lean import LeanShard
from ebbwatch.models.state.log import Log
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.commands.run.learning import conclude
from ebbwatch.streams.commands.run.reading import Intake, read_shards
from ebbwatch.streams.commands.run.summary import remarks_on, summary_of
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.folder import results_folder
from ebbwatch.streams.results.write import REJECTED, REPORT, RESULT_FILES, write_results
from ebbwatch.streams.settings import Settings

if TYPE_CHECKING:
    from ebbwatch.models.risk.model import RiskModel

RiskSource = Callable[[Intake], "RiskModel"]
"""Gives a service's risk model, or raises `NotEnoughData` to say why there is none."""


def run_job(settings: Settings, as_of: int | None, risk: RiskSource, out: Path, notice: str = "") -> str:
    """Returns the summary. `notice` stands under the report's title."""
    kind = LeanShard if risk is no_risk else Shard
    with results_folder(out, RESULT_FILES) as folder:
        intakes = list(read_shards(settings, as_of, folder / REJECTED, kind).values())
        services = [_study(intake, settings, risk) for intake in intakes]
        by_kind = zip(*(findings.engine.take_outputs() for findings in services), strict=True)
        outputs = Outputs(*([frame for frames in kind for frame in frames] for kind in by_kind))
        summaries = list(map(summary_of, intakes, services))
        for intake in intakes:
            intake.shard.log = Log()  # the profiles are made, and the files can use its memory
        write_results(folder, services, outputs, notice)
    return "\n".join([*summaries, f"Results are in {out}. Open {out / REPORT}."])


def fitted_risk(intake: Intake) -> "RiskModel":
    from ebbwatch.models.risk.fit import fit_risk_model

    return fit_risk_model(intake.shard.history(), intake.shard.rules, intake.as_of)


def stored_risk(folder: Path, rules: Rules) -> RiskSource:
    """Reads the folder at once, so that a wrong one stops the run before the inputs are read."""
    from ebbwatch.streams.results.model_folder import read_models

    models = read_models(folder, rules)

    def model_for(intake: Intake) -> "RiskModel":
        if intake.shard.service not in models:
            raise NotEnoughData(f"the --model folder holds none for {intake.shard.service}")
        return models[intake.shard.service]

    return model_for


def no_risk(intake: Intake) -> "RiskModel":
    raise NotEnoughData("--no-risk was given")


def _study(intake: Intake, settings: Settings, risk: RiskSource) -> Findings:
    engine, remarks = Engine(intake.shard), []
    try:
        model = risk(intake)
    except NotEnoughData as reason:
        remarks.append(f"No risk model: {reason}.")
    else:
        engine.use_risk(model)
        if model.trained_through > intake.as_of:
            remarks.append(
                f"The risk model knows later events: it was trained through {date_of(model.trained_through)}."
            )
    findings = conclude(engine, intake.as_of, settings)
    findings.remarks += [*remarks_on(intake), *remarks]
    return findings
