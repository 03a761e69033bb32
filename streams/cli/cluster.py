"""`ebbwatch cluster`: split the rows of any table into clusters."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ebbwatch.models.errors import InputError
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.results.folder import results_folder
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import TableOptions

app = new_app()

Columns = list[str] | None


@app.command()
@with_settings(TableOptions)
def cluster(
    settings: Settings,
    table: Annotated[Path, Argument(metavar="TABLE", help="A file with a header, and a row for each thing.")],
    out: Annotated[Path, Option(metavar="DIR", help="Folder for the labels and what tells the clusters apart.")],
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
    from ebbwatch.models.clustering.attributes import Roles
    from ebbwatch.streams.commands.cluster import FILES, cluster_table, write_clusters

    if any(table.resolve() == (out / name).resolve() for name in FILES):
        raise InputError(f"the results would replace {table}. Give --out another folder.")
    roles = Roles(id_column, use or (), exclude or (), categorical or ())
    with results_folder(out, FILES) as folder:
        found = cluster_table(table, settings, roles, k=k, method=method, scale=scale, time_limit=time_limit)
        write_clusters(folder, found)
    typer.echo(f"{account(found.summary)}\n\nWrote {', '.join(FILES)} to {out}")
