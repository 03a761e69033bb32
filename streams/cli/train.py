"""`ebbwatch train`: fit and compare the risk models."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.streams.cli.arguments import AsOf, checked_as_of
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.cli.train_live import train_on_namespace
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import InputOptions
from ebbwatch.streams.settings.kafka import KafkaOptions

app = new_app()


@app.command()
@with_settings(InputOptions, KafkaOptions, Rules, SegmentOptions)
def train(
    settings: Settings,
    out: Annotated[Path, Option(metavar="DIR", help="Folder for the models, their metrics and a report.")],
    as_of: AsOf = None,
    stratify: Annotated[bool, Option("--stratify", help="Stratify the Cox model by segment.")] = False,
) -> None:
    """Fit the risk model of each service, and run the survival study: curves, a Cox model and a tree.

    With --broker and no files, it learns from the namespace and publishes the models to its workers.
    """
    day = checked_as_of(as_of)
    if not settings.inputs:
        return train_on_namespace(settings, day, out, stratify=stratify)

    from ebbwatch.streams.commands.run.training import train_on_files
    from ebbwatch.streams.memory import reuse_buffers
    from ebbwatch.streams.results.folder import results_folder
    from ebbwatch.streams.results.training import TRAINING_FILES, write_training
    from ebbwatch.streams.results.write import REJECTED, REPORT

    reuse_buffers()
    with results_folder(out, TRAINING_FILES) as folder:
        trained = train_on_files(settings, day, folder / REJECTED, stratify=stratify)
        write_training(folder, trained)
    typer.echo("\n".join(line for each in trained for line in each.summary()))
    typer.echo(f"Models are in {out}, for `run --model`. Open {out / REPORT}.")
