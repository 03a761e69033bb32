"""`ebbwatch loads`: lists the loads."""

from collections.abc import Iterator
from typing import Any

from ebbwatch.streams.cli.arguments import Json, print_found
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

app = new_app()


@app.command()
@with_settings(KafkaOptions)
def loads(settings: Settings, json: Json = False) -> None:
    """List the loads, oldest first, with the ids that `unload` takes."""
    from ebbwatch.streams.commands.load_counts import list_loads

    print_found(in_namespace(settings, list_loads), _lines, json=json)


def _lines(found: dict[str, Any]) -> Iterator[str]:
    from ebbwatch.streams.commands.load_counts import in_words

    if not found["loads"]:
        yield "Nothing has been loaded."
    for load in found["loads"]:
        counts = f": {in_words(load['counts'])}" if load["counts"] else ""
        what = f"{', '.join(load['files'])}, {load['rows']:,} rows{counts}"
        yield f"{load['id']}  {load['time']}  {load['state']:<10}  {what}"
