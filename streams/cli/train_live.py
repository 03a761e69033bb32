"""`ebbwatch train` when it is given a namespace and no files."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ebbwatch.models.errors import InputError
from ebbwatch.models.rules import Rules
from ebbwatch.streams.cli.live import in_namespace, wait_for_workers
from ebbwatch.streams.settings import Settings

if TYPE_CHECKING:
    from ebbwatch.streams.store.namespace import Namespace

_PATIENCE_SECONDS = 120


def train_on_namespace(settings: Settings, as_of: int | None, out: Path, *, stratify: bool) -> None:
    if not settings.model_fields_set & {"broker", "namespace"}:
        raise InputError("there is nothing to train on. Give --rentals FILE or --usage FILE, or --broker HOST:PORT.")

    from ebbwatch.streams.commands.train import read_findings, train_into
    from ebbwatch.streams.results.write import REPORT
    from ebbwatch.streams.store.risk_models import RiskModels

    async def train(namespace: "Namespace") -> None:
        await wait_for_workers(namespace, _PATIENCE_SECONDS)
        namespace.require_rules(settings, Rules.model_fields)
        services = await read_findings(namespace, as_of)
        for each in await asyncio.to_thread(train_into, out, services, stratify=stratify):
            typer.echo("\n".join(each.summary()))
            if each.model:
                await RiskModels(namespace, each.model.service).publish(each.model, "was published by train")
                typer.echo(f"  Published to namespace {namespace.name}.")
        typer.echo(f"Models are in {out} too. Open {out / REPORT}.")

    in_namespace(settings, train)
