"""The 90-day forecast and the high-risk flag against what then happened, at cuts on four public logs.

`ebbwatch.run` sees nothing after the cut. Everyone with usage in the 365 days up to it is judged. The baselines
are days since last use for silence, and each subscriber's mean rate so far for spend. Nothing is timed.
"""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import polars as pl

import ebbwatch
from benchmarks.plan import Plan, Row
from ebbwatch.models.risk.evaluation import auc_of, spend_quality
from tests.support.data import FOLDER

CUTS = {
    "cdnow.csv": ["1997-04-30", "1997-06-30", "1997-09-30", "1997-12-31", "1998-03-31"],
    "onlineretail.csv.gz": ["2011-03-31", "2011-04-30", "2011-06-09", "2011-07-31", "2011-09-09"],
    "mathoverflow.csv.gz": ["2010-01-31", "2010-06-30", "2012-03-10", "2014-12-31"],
    "movietweetings.csv.gz": ["2013-05-31"],
}


def measure(_plan: Plan) -> Iterator[Row]:
    """Logs that are not in the folder of public logs are skipped."""
    for name, cuts in CUTS.items():
        if (FOLDER / name).exists():
            log = read_log(FOLDER / name)
            for cut in cuts:
                yield {"data": f"{name.partition('.')[0]} at {cut}"} | _worded(quality(log, date.fromisoformat(cut)))


def read_log(path: Path) -> pl.DataFrame:
    """Online Retail loses its returns, its lines without a customer, and two huge orders that were cancelled."""
    log = pl.read_csv(path, infer_schema=False)
    if "InvoiceNo" in log.columns:
        quantity, price = pl.col("Quantity").cast(float), pl.col("UnitPrice").cast(float)
        sold = log.drop_nulls("CustomerID").filter(
            quantity > 0, price > 0, ~pl.col("InvoiceNo").is_in(["541431", "581483"])
        )
        log = sold.select(
            subscriber_id=pl.col("CustomerID").str.strip_suffix(".0"), time="InvoiceDate", price=quantity * price
        )
    return log.with_columns(pl.col("^price$").cast(float))


def quality(log: pl.DataFrame, cut: date) -> dict[str, float | None]:
    """Outcomes are worked out from the log's own rows."""
    results = ebbwatch.run(**{"usage" if "kind" in log.columns else "rentals": log}, as_of=cut)
    scores = ["subscriber_id", "status", "days_silent", "risk_90d", "value_90d", "value_365d", "high_risk"]
    people = (
        pl.from_pandas(results.profiles[scores])
        .join(_outcomes(log, cut), "subscriber_id")
        .filter(pl.col("days_silent") < 365)
    )
    silent, spend = people["silent"].to_numpy(), people["spend_90"].to_numpy()
    ours, theirs = (spend_quality(spend, people[name].to_numpy()) for name in ("value_90d", "rate_90"))
    has_a_year = log["time"].max() >= str(cut + timedelta(365))
    current = people.filter(pl.col("days_silent") < 90, pl.col("status") != "churned")
    flagged = current.filter("high_risk")
    return {
        "AUC": auc_of(silent, people["risk_90d"].to_numpy()),
        "baseline AUC": auc_of(silent, people["days_silent"].to_numpy()),
        "Gini": ours["gini"],
        "baseline Gini": theirs["gini"],
        "bias": ours["bias"],
        "baseline bias": theirs["bias"],
        "bias, 365 days": spend_quality(*people["spend_365", "value_365d"].to_numpy().T)["bias"]
        if has_a_year
        else None,
        "current": len(current),
        "flagged": len(flagged),
        "precision, said": flagged["risk_90d"].mean(),
        "precision": flagged["silent"].mean(),
        "recall, said": flagged["risk_90d"].sum() / current["risk_90d"].sum(),
        "recall": flagged["silent"].sum() / current["silent"].sum(),
    }


def _outcomes(log: pl.DataFrame, cut: date) -> pl.DataFrame:
    ahead = (pl.col("time").str.head(10).str.to_date() - cut).dt.total_days()
    rows = log.with_columns(ahead=ahead, price=pl.col("price") if "price" in log.columns else 0.0)
    ahead, price = pl.col("ahead"), pl.col("price")
    return rows.group_by("subscriber_id").agg(
        silent=~ahead.is_between(1, 90).any(),
        spend_90=price.filter(ahead.is_between(1, 90)).sum(),
        spend_365=price.filter(ahead.is_between(1, 365)).sum(),
        rate_90=90 * price.filter(ahead <= 0).sum() / (1 - ahead.min()).clip(30),
    )


def _worded(found: dict[str, float | None]) -> Row:
    def form(name: str) -> str:
        return "{:+.0%}" if "bias" in name else "{:.0%}" if name.startswith(("precision", "recall")) else "{:.3f}"

    return {name: form(name).format(value) if isinstance(value, float) else value for name, value in found.items()}
