"""`ebbwatch run`: the main job on files, in one process."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ebbwatch.models.errors import InputError
from ebbwatch.models.genres.options import GenreOptions
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.streams.cli.arguments import AsOf, checked_as_of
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
) -> None:
    """Turn rentals and prepaid usage into profiles, churn alerts, segments, risk and a report."""
    if model and no_risk:
        raise InputError("--model scores risk and --no-risk does not. Give only one of them.")
    day = checked_as_of(as_of)

    from ebbwatch.streams.files import job

    risk = job.stored_risk(model, settings.rules) if model else job.no_risk if no_risk else job.fitted_risk
    typer.echo(job.run_job(settings, day, risk, out))
