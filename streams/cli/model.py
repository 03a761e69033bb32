"""`ebbwatch model`: show, publish and roll back a namespace's risk models."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.cli.arguments import Json, print_found, services_of
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

if TYPE_CHECKING:
    from ebbwatch.streams.store.namespace import Namespace

app = new_app()


@app.callback(no_args_is_help=True)
def model() -> None:
    """Show, publish or roll back the risk models that workers score with. They need no restart."""


@app.command()
@with_settings(KafkaOptions)
def show(settings: Settings, json: Json = False) -> None:
    """Show each service's serving model, the one before, and how the last training ended."""
    from ebbwatch.streams.store.risk_models import RiskModels

    async def describe(namespace: "Namespace") -> dict[str, Any]:
        return {service.value: RiskModels(namespace, service).described() for service in Service}

    print_found(in_namespace(settings, describe), _lines, json=json)


@app.command()
@with_settings(KafkaOptions)
def publish(
    settings: Settings, folder: Annotated[Path, Argument(metavar="DIR", help="What `train --out` wrote.")]
) -> None:
    """Make the workers score with a folder's models. They must follow the namespace's rules."""
    from ebbwatch.streams.results.model_folder import read_models
    from ebbwatch.streams.store.risk_models import RiskModels

    async def send(namespace: "Namespace") -> None:
        for service, found in read_models(folder, namespace.rules).items():
            await RiskModels(namespace, service).publish(found, "was published from a folder")
            typer.echo(f"{service}: published {found.version}.")

    in_namespace(settings, send)


@app.command()
@with_settings(KafkaOptions)
def rollback(
    settings: Settings,
    service: Annotated[Service | None, Option(help="Needed where both services have a model.")] = None,
) -> None:
    """Go back to the model before. Workers do not train again until another month closes."""
    from ebbwatch.streams.store.risk_models import RiskModels

    async def go_back(namespace: "Namespace") -> None:
        asked = (RiskModels(namespace, each) for each in services_of(service))
        able = [models for models in asked if models.can_roll_back]
        if not able:
            raise EbbwatchError("there is no earlier risk model to go back to; see `ebbwatch model show`")
        if len(able) > 1:
            raise InputError("both services could go back. Give --service vod or --service prepaid.")
        typer.echo(f"{able[0].service}: {await able[0].roll_back()}.")

    in_namespace(settings, go_back)


def _lines(found: dict[str, Any]) -> Iterator[str]:
    for service, models in found.items():
        yield service
        for role in ("serving", "previous"):
            yield f"  {role:<9} {_words(models[role]) if models[role] else 'none'}"
        if models["outcome"]:
            yield f"  outcome   {models['outcome']}"


def _words(model: dict[str, Any]) -> str:
    return (
        f"{model['version']}, trained through {model['trained_through']}, "
        f"AUC {model['auc']:.3f}, high risk from {model['high_risk']:.2f}"
    )
