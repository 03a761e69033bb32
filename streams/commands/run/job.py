"""The main job on files: read each service, score its risk, and learn its segments."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ebbwatch.models.calendar import date_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.errors import InputError, NotEnoughData
from ebbwatch.models.rules import Rules
from ebbwatch.streams.commands.run.learning import conclude
from ebbwatch.streams.commands.run.reading import ServiceInput, read_shards
from ebbwatch.streams.commands.run.summary import note_input, summary_of
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.folder import results_folder
from ebbwatch.streams.results.result_set import ResultSet
from ebbwatch.streams.results.write import REJECTED, REPORT, RESULT_FILES, FileFormat, write_results
from ebbwatch.streams.settings import Settings

if TYPE_CHECKING:
    from ebbwatch.models.risk.model import RiskModel

RiskSource = Callable[[ServiceInput], "RiskModel"]
"""Gives a service's risk model, or raises `NotEnoughData` to say why there is none."""


class FinishedJob(NamedTuple):
    results: ResultSet
    inputs: list[ServiceInput]

    @property
    def summary(self) -> str:
        return "\n".join(map(summary_of, self.inputs, self.results.services))


def run_job(settings: Settings, as_of: int | None, risk: RiskSource, rejected: Path, notice: str = "") -> FinishedJob:
    """Rejected rows go to the file `rejected`. `notice` stands under the report's title."""
    inputs = list(read_shards(settings, as_of, rejected).values())
    services = [_study(taken, settings, risk) for taken in inputs]
    by_kind = zip(*(findings.engine.take_outputs() for findings in services), strict=True)
    outputs = Outputs(*([rows for own in kind for rows in own] for kind in by_kind))
    return FinishedJob(ResultSet(services, outputs, notice), inputs)


def run_into(
    out: Path,
    settings: Settings,
    as_of: int | None,
    risk: RiskSource,
    file_format: FileFormat = "csv",
    notice: str = "",
) -> str:
    """Run the job and write its files. Returns the summary."""
    with results_folder(out, RESULT_FILES) as folder:
        job = run_job(settings, as_of, risk, folder / REJECTED, notice)
        write_results(folder, job.results, file_format)
    return f"{job.summary}\nResults are in {out}. Open {out / REPORT}."


def risk_source(rules: Rules, model: Path | None, *, risk: bool) -> RiskSource:
    if model and not risk:
        raise InputError("--model scores risk and --no-risk does not. Give only one of them.")
    return _stored_risk(model, rules) if model else fitted_risk if risk else _no_risk


def fitted_risk(taken: ServiceInput) -> "RiskModel":
    from ebbwatch.models.risk.fit import everyone_in, fit_risk_model

    return fit_risk_model(everyone_in([taken.shard]), taken.shard.rules, taken.as_of)


def _stored_risk(folder: Path, rules: Rules) -> RiskSource:
    """Reads the folder at once, so that a wrong one stops the run before the inputs are read."""
    from ebbwatch.streams.results.model_folder import read_models

    models = read_models(folder, rules)

    def model_for(taken: ServiceInput) -> "RiskModel":
        if taken.shard.service not in models:
            raise NotEnoughData(f"the --model folder holds none for {taken.shard.service}")
        return models[taken.shard.service]

    return model_for


def _no_risk(taken: ServiceInput) -> "RiskModel":
    raise NotEnoughData("--no-risk was given")


def _study(taken: ServiceInput, settings: Settings, risk: RiskSource) -> Findings:
    engine, remarks = Engine(taken.shard), []
    try:
        model = risk(taken)
    except NotEnoughData as reason:
        remarks.append(f"No risk model: {reason}.")
    else:
        engine.use_risk(model)
        if model.trained_through > taken.as_of:
            remarks.append(
                f"The risk model knows later events: it was trained through {date_of(model.trained_through)}."
            )
    findings = conclude(engine, taken.as_of, settings)
    note_input(findings, taken)
    findings.remarks += remarks
    return findings
