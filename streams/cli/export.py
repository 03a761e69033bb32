"""`ebbwatch export`: the files of `run`, from the live system."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ebbwatch.streams.cli.arguments import Format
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
    file_format: Format = "csv",
) -> None:
    """Wait until the workers have caught up, and write the files of `run`."""
    from ebbwatch.streams.commands.export import export_results, summary_lines
    from ebbwatch.streams.results.folder import results_folder
    from ebbwatch.streams.results.write import REJECTED, RESULT_FILES, write_results
    from ebbwatch.streams.store.namespace import Namespace

    async def write(namespace: Namespace) -> None:
        await wait_for_workers(namespace, timeout)
        with results_folder(out, RESULT_FILES) as folder:
            results = await export_results(namespace, folder / REJECTED)
            write_results(folder, results, file_format)
        typer.echo("\n".join([*summary_lines(results), f"Results are in {out}."]))

    in_namespace(settings, write)
