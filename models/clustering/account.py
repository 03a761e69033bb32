"""A study's summary, in a few lines for people."""

from collections.abc import Iterator
from typing import Any

from ebbwatch.models.clustering.predictiveness import DISTINGUISHING
from ebbwatch.models.printable import printable

_NAMES_SHOWN = 12
_VALUES_SHOWN = 3

Summary = dict[str, Any]


def account(summary: Summary) -> str:
    """Control characters in the table's own text are spelled out, so that a terminal does not obey them."""
    parts = (_table, _choice, _result, _clusters, _comparison)
    paragraphs = ("\n".join(map(printable, part(summary))) for part in parts)
    return "\n\n".join(filter(None, paragraphs))


def _table(summary: Summary) -> Iterator[str]:
    yield f"Rows: {summary['rows']:,} ({summary['distinct_rows']:,} distinct)"
    yield f"Columns: {_listed(list(summary['columns'])) or 'none varies'}"
    left_out = summary["left_out"]
    for reason in dict.fromkeys(left_out.values()):
        yield f"Left out ({reason}): {_listed([name for name in left_out if left_out[name] == reason])}"
    why = " (for categories or missing values)" if summary["distance"] == "gower" else ""
    yield f"Distance: {summary['distance'].title()}{why}; scale: {summary['scale']['kind']}"


def _choice(summary: Summary) -> Iterator[str]:
    if choice := summary["k_choice"]:
        yield f"Chose k = {summary['k']}: {choice['reason']}."
        for point in choice["curve"]:
            yield f"  k = {point['k']}  {point['value']:.6g}{'  <' if point['k'] == summary['k'] else ''}"


def _result(summary: Summary) -> Iterator[str]:
    found = f"Largest diameter with k = {summary['k']}: {summary['max_diameter']:.7g}"
    bound = f"No partition is under {summary['lower_bound']:.7g}"
    if summary["optimal"]:
        yield f"{found}, proven the least possible."
    elif summary["method"] == "kmeans":
        yield f"{found}. {bound}; --method diameter finds the least."
    else:
        yield f"{found}, not proven the least."
        yield f"{bound}, a gap of {summary['gap']:.1%}. A longer --time-limit may close it."
    if (used := len(summary["clusters"])) < summary["k"]:
        yield f"There are too few distinct rows for {summary['k']} clusters, so they fill {used}."


def _clusters(summary: Summary) -> Iterator[str]:
    yield f"Cluster       Rows  Values of whose rows it holds over {DISTINGUISHING:.0%}"
    for cluster in summary["clusters"]:
        values = "; ".join(
            f"{value['attribute']} {value['value'][:40]} ({value['predictiveness']:.0%})"
            for value in cluster["distinguished_by"][:_VALUES_SHOWN]
        )
        yield f"{cluster['cluster']:>7} {cluster['size']:>10,}  {values or 'none'}"


def _comparison(summary: Summary) -> Iterator[str]:
    if not (rival := summary["kmeans_comparison"]):
        yield "The table is too large to compare starts of k-means."
        return
    yield f"{'':<16}{'This result':<16}k-means, over {rival['starts']} starts"
    for name, key in (("Diameter", "max_diameter"), ("Sum of squares", "sum_of_squares")):
        yield f"{name:<16}{summary[key]:<16.6g}{rival[key]['min']:.6g} to {rival[key]['max']:.6g}"
    sizes = _listed([str(size) for size in rival["best"]["sizes"]])
    yield f"Its best start has sizes {sizes}."
    yield (
        f"Agreement with that start (adjusted Rand index): "
        f"this result {rival['agreement_of_best_with_result']:.2f}"
        f", the other starts {rival['agreement_with_best']['min']:.2f} or more."
    )


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
