"""`ebbwatch sources`: shows and changes how a live namespace reads its topics."""

from typing import TYPE_CHECKING

import typer

from ebbwatch.models.printable import printable
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, only, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import KindOptions
from ebbwatch.streams.settings.kafka import KafkaOptions
from ebbwatch.streams.settings.registry import RegistryOptions

if TYPE_CHECKING:
    from ebbwatch.streams.store.namespace import Namespace

app = new_app()


@app.command("list")
@with_settings(KafkaOptions)
def list_sources(settings: Settings) -> None:
    """Show the stored sources, and what has become of each topic's records."""
    typer.echo("\n".join(map(printable, in_namespace(settings, _described))))


@app.command()
@with_settings(KafkaOptions, KindOptions, RegistryOptions, only("rentals_topic", "usage_topic", "field", "catalogue"))
def apply(settings: Settings) -> None:
    """Store the settings' sources and catalogue. Running workers read by them from their next record on."""
    from ebbwatch.streams.store.sources import check_sources, store_sources

    async def store(namespace: "Namespace") -> list[str]:
        sources = namespace.sources.updated(settings)
        await check_sources(namespace, sources, settings)
        await store_sources(namespace, sources, settings)
        return await _described(namespace)

    typer.echo("\n".join(map(printable, in_namespace(settings, store))))


async def _described(namespace: "Namespace") -> list[str]:
    from ebbwatch.streams.store.counts import left_out_of
    from ebbwatch.streams.store.sources import stored_catalogue

    sources, lines = namespace.sources, []
    for topic in dict.fromkeys(str(source.topic) for source in sources.all()):
        skipped, rejected = left_out_of(namespace, topic)
        lines.append(f"{topic}: {skipped:,} skipped, {rejected:,} rejected")
        for source in (source for source in sources.all() if source.topic == topic):
            lines.append(f"  {source.name}, for {source.service}" + (f", where {source.where}" if source.where else ""))
            lines += [f"    {field} = {sql}" for field, sql in source.set.items()]
    shared = {
        "ids": namespace.ids,
        "kind": ", ".join(sources.kind),
        "schema_registry": sources.schema_registry,
        "titles in the catalogue": len(stored_catalogue(namespace)),
    }
    return lines + [f"{name}: {value}" for name, value in shared.items() if value]
