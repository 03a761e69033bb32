"""The risk part of a service's section, as plain data for `risk.html.j2`."""

from typing import Any

from ebbwatch.models.calendar import date_of
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.outlook import NO_FORECAST, compared, outlook_of
from ebbwatch.streams.results.report.charts import colour_of

DESIGNS = {"blend": "Blend of the two", "boosted": "Gradient-boosted trees", "neural": "Neural network"}
FEWEST_EXPOSED = 10


def risk_section(findings: Findings, study: list[dict[str, Any]] | None = None) -> dict[str, Any] | None:
    """`study` is that of `train`. There is no section if there is neither a model nor a study."""
    model = findings.engine.scores.model
    if not model and not study:
        return None
    today = outlook_of(findings)
    return {
        "model": model
        and {
            "version": model.version,
            "trained_through": str(date_of(model.trained_through)),
            "high_risk": model.high_risk,
            "today": today,
            "cuts": today
            and {
                "heads": _cuts(today["flags"], "precision", "recall"),
                "spend": _cuts(today["flags"], "spend_reached"),
            },
            "test": model.evaluation,
            "designs": DESIGNS,
        },
        "study": [result | {"curves": _curves(result)} for result in study or []],
        "compared": compared,
        "no_forecast": NO_FORECAST,
    }


def _cuts(flags: dict[str, Any], *figures: str) -> dict[str, Any]:
    """Each figure by how many are flagged, for the model and its baseline."""
    return {
        "flagged": flags["model"]["flagged"],
        "figures": {
            figure.replace("_", " "): {
                name: [(cut["flagged"], cut[figure]) for cut in flags[name]["cuts"]] for name in ("model", "baseline")
            }
            for figure in figures
        },
    }


def _curves(result: dict[str, Any]) -> list[dict[str, Any]]:
    """Months in which only a handful were followed are left undrawn."""
    groups: list[tuple[str, str | None, Any]] = [("everyone", None, result["overall"])]
    groups += [(curve["name"], colour_of(curve["id"]), curve) for curve in result["by_segment"]]
    return [
        {
            "name": name,
            "colour": colour,
            "points": [
                (month, survival, hazard)
                for month, (exposed, survival, hazard) in enumerate(
                    zip(curve["exposed"], curve["survival"], curve["hazard"], strict=True), 1
                )
                if exposed >= FEWEST_EXPOSED
            ],
        }
        for name, colour, curve in groups
    ]
