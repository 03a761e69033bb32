"""`ebbwatch export`: the files of `run`, from the live system."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ebbwatch.streams.cli.live import in_namespace, wait_for_workers
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

app = new_app()


@app.command()
@with_settings(KafkaOptions)
def export(
    settings: Settings,
    out: Annotated[Path, Option(metavar="DIR", help="Folder for the results.")],
    timeout: Annotated[float, Option(metavar="S", min=0, help="Give up when workers do nothing for so long.")] = 120,
) -> None:
    """Wait until the workers have caught up, and write the files of `run`."""
    from ebbwatch.streams.commands.export import export_results
    from ebbwatch.streams.store.namespace import Namespace

    async def write(namespace: Namespace) -> None:
        await wait_for_workers(namespace, timeout)
        for findings in await export_results(namespace, out):
            statuses = ", ".join(f"{count:,} {status}" for status, count in findings.statuses.items() if count)
            typer.echo(" ".join([f"{findings.service}: {statuses}.", *findings.remarks]))
        typer.echo(f"Results are in {out}.")

    in_namespace(settings, write)
