"""`ebbwatch run`: the main job on files, in one process."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ebbwatch.models.genres.options import GenreOptions
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.streams.cli.arguments import AsOf, Format, checked_as_of
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import InputOptions

app = new_app()


@app.command()
@with_settings(InputOptions, Rules, SegmentOptions, GenreOptions)
def run(
    settings: Settings,
    out: Annotated[Path, Option(metavar="DIR", help="Folder for the results.")],
    as_of: AsOf = None,
    model: Annotated[Path | None, Option(metavar="DIR", help="Score with the models that train wrote.")] = None,
    no_risk: Annotated[bool, Option("--no-risk", help="Fit and score no risk model.")] = False,
    file_format: Format = "csv",
) -> None:
    """Turn rentals and prepaid usage into profiles, churn alerts, segments, risk and a report."""
    day = checked_as_of(as_of)

    from ebbwatch.streams.commands.run.job import risk_source, run_into
    from ebbwatch.streams.memory import reuse_buffers

    reuse_buffers()
    typer.echo(run_into(out, settings, day, risk_source(settings.rules, model, risk=not no_risk), file_format))
