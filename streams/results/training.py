"""What `train` does with each service's subscribers, wherever they came from, and the files it writes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from ebbwatch.models.calendar import date_of
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.errors import NotEnoughData
from ebbwatch.models.risk.fit import everyone_in, fit_risk_model
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.risk.study.study import Subject, run_study
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.model_folder import MODEL_FILES, write_models
from ebbwatch.streams.results.outlook import outlook_in_words, outlook_of
from ebbwatch.streams.results.report.page import write_report
from ebbwatch.streams.results.report.risk import risk_section
from ebbwatch.streams.results.report.section import section_of
from ebbwatch.streams.results.write import REJECTED, REPORT

METRICS = "metrics.json"
TRAINING_FILES = (*MODEL_FILES.values(), METRICS, REJECTED, REPORT)


@dataclass(frozen=True)
class Trained:
    findings: Findings
    model: RiskModel | None
    why_no_model: str | None
    study: list[dict[str, Any]]

    def metrics(self) -> dict[str, Any]:
        model = self.model
        return {
            "as_of": str(date_of(self.findings.engine.shard.as_of)),
            "model": model and {"version": model.version, "high_risk": model.high_risk, **model.evaluation},
            "today": outlook_of(self.findings),
            "why_no_model": self.why_no_model,
            "study": self.study,
        }

    def summary(self) -> Iterator[str]:
        yield f"{self.findings.service}, as of {date_of(self.findings.engine.shard.as_of)}"
        if self.model:
            test = self.model.evaluation
            yield (
                f"  Model {self.model.version} ({test['chosen']}), from {test['sampled']:,} subscribers: "
                f"AUC {test['model']['auc']:.3f} on {' to '.join(test['test_months'])}, "
                f"against {test['baseline']['auc']:.3f} for days since last use."
            )
            yield from _forecast_lines(test["forecast"])
            yield from (f"  {line}" for line in outlook_in_words(self.findings))
        for result in self.study:
            yield from _study_lines(result)
        yield from (f"  {remark}" for remark in [*self.findings.remarks, *self.findings.warnings])


def train_service(findings: Findings, *, stratify: bool) -> Trained:
    """The engines are left scoring with the new model, so that the report shows its view of today."""
    shard, history = findings.engine.shard, everyone_in([engine.shard for engine in findings.engines])
    study = run_study(Subject(history, shard.as_of, findings.engine.segment_model), shard.rules, stratify=stratify)
    try:
        model = fit_risk_model(history, shard.rules, shard.as_of)
    except NotEnoughData as reason:
        findings.remarks.append(f"No risk model: {reason}.")
        return Trained(findings, None, str(reason), study)
    for engine in findings.engines:
        engine.use_risk(model)
    return Trained(findings, model, None, study)


def require_a_model(trained: Sequence[Trained]) -> None:
    if not any(each.model for each in trained):
        reasons = "; ".join(f"for {each.findings.service}, {each.why_no_model}" for each in trained)
        raise NotEnoughData(f"no risk model could be trained: {reasons}.")


def write_training(folder: Path, trained: Sequence[Trained]) -> None:
    """Fails if no service has a model, so that the models already in a folder are not replaced by none."""
    require_a_model(trained)
    write_models(folder, [each.model for each in trained if each.model])
    metrics = {each.findings.service.value: each.metrics() for each in trained}
    (folder / METRICS).write_bytes(orjson.dumps(metrics, option=orjson.OPT_INDENT_2) + b"\n")
    sections: list[dict[str, Any]] = [
        section_of(each.findings, Outputs.empty()) | {"genres": [], "risk": risk_section(each.findings, each.study)}
        for each in trained
    ]
    write_report(folder / REPORT, sections)


def _forecast_lines(test: dict[str, Any]) -> Iterator[str]:
    model, baseline = test["model"], test["baseline"]
    yield f"  The forecast, tested on the {test['days']} days after {test['day']}:"
    if model["auc"] is not None:
        yield f"    Silence: AUC {model['auc']:.3f}, against {baseline['auc']:.3f} for days since last use."
    if model["gini"] is not None:
        yield (
            f"    Spend: Gini {model['gini']:.3f} and a total {model['bias']:+.0%} off, "
            f"against {baseline['gini']:.3f} and {baseline['bias']:+.0%} for the rate so far."
        )


def _study_lines(result: dict[str, Any]) -> Iterator[str]:
    yield (
        f"  Alpha {result['alpha']}: {result['churned']:,} churned, {result['censored']:,} censored, "
        f"{result['outliers']:,} outliers left out."
    )
    for name, title in (("cox", "Cox model"), ("tree", "Tree")):
        found = result.get(name, result)
        if "why_not" in found:
            yield f"    {title}: not fitted, as {found['why_not']}."
        else:
            auc, baseline = found["auc_at_risk"], result["baseline"]["auc_at_risk"]
            hard = (
                f"AUC {auc:.3f} among those at risk, against {baseline:.3f} for days since last use"
                if auc is not None
                else "those at risk all had one outcome"
            )
            rates = ", ".join(f"{rate} {found[rate]:.1%}" for rate in ("sensitivity", "specificity"))
            yield f"    {title}: {hard}. Over everyone, {rates}."
