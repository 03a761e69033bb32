"""`ebbwatch cluster`: split the rows of any table into clusters."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from ebbwatch.models.errors import InputError
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.results.folder import results_folder
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import TableOptions

if TYPE_CHECKING:
    from ebbwatch.models.clustering.study import Study

app = new_app()

FILES = LABELS, PREDICTIVENESS, SUMMARY = "labels.csv", "predictiveness.csv", "summary.json"
MAX_SECONDS = 1_000_000

Columns = list[str] | None


@app.command()
@with_settings(TableOptions)
def cluster(
    settings: Settings,
    table: Annotated[Path, Argument(metavar="TABLE", help="A file with a header, and a row for each thing.")],
    out: Annotated[Path, Option(metavar="DIR", help=f"Folder for {', '.join(FILES)}.")],
    k: Annotated[
        int | None, Option("--k", min=1, metavar="K", help="Number of clusters. Default: by the elbow.")
    ] = None,
    method: Annotated[
        Literal["kmeans", "diameter", "mip"],
        Option(help="Least sum of squares, least largest diameter, or the latter by the published model."),
    ] = "diameter",
    scale: Annotated[
        Literal["robust", "minmax", "none"],
        Option(help="Min-max clipped at the 99th percentile, plain min-max, or the numbers as they are."),
    ] = "robust",
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="Then stop searching, and give the best so far with its bound.")
    ] = 60,
    id_column: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Copied to the labels, not clustered on. Default: detected."),
    ] = None,
    use: Annotated[Columns, Option(metavar="COLUMN", help="Cluster on these only. Repeatable.")] = None,
    exclude: Annotated[Columns, Option(metavar="COLUMN", help="Leave this out. Repeatable.")] = None,
    categorical: Annotated[
        Columns, Option(metavar="COLUMN", help="Its numbers are codes with no order. Repeatable.")
    ] = None,
) -> None:
    """Cluster any table, by k-means or exactly."""
    from ebbwatch.models.clustering.account import account
    from ebbwatch.models.clustering.attributes import Roles, attributes_of
    from ebbwatch.models.clustering.budget import Budget
    from ebbwatch.models.clustering.study import study
    from ebbwatch.streams.inputs.any_table import read_table

    if not 0 <= time_limit <= MAX_SECONDS:
        raise InputError(f"--time-limit: give from 0 to {MAX_SECONDS:,} seconds")
    if any(table.resolve() == (out / name).resolve() for name in FILES):
        raise InputError(f"the results would replace {table}. Give --out another folder.")
    with results_folder(out, FILES) as folder:
        rows = read_table(table, settings)
        deadline = time.monotonic() + time_limit
        budget = Budget(seconds_left=lambda: deadline - time.monotonic())
        try:
            attributes = attributes_of(rows, Roles(id_column, use or (), exclude or (), categorical or ()))
            result = study(attributes, len(rows), method, k, scale, budget)
        except InputError as error:
            raise InputError(f"{table}: {error}") from None
        _write(result, folder)
    typer.echo(f"{account(result.summary)}\n\nWrote {', '.join(FILES)} to {out}")


def _write(result: "Study", folder: Path) -> None:
    from ebbwatch.streams.codecs.tables import write_csv

    write_csv(result.labels, folder / LABELS)
    write_csv(result.predictiveness, folder / PREDICTIVENESS)
    (folder / SUMMARY).write_text(json.dumps(result.summary, indent=2, ensure_ascii=False) + "\n", "utf-8")
