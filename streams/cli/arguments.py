"""Arguments that several commands take, and what they stand for."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

import orjson
import typer
from typer import Option

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.printable import printable


def day_option(description: str) -> Any:
    return Option(formats=["%Y-%m-%d"], metavar="DAY", help=description)


AsOf = Annotated[datetime | None, day_option("Last day to count. Default: each service's last event.")]
OneService = Annotated[Service | None, Option(help="Only this service. Default: both.")]
Format = Annotated[Literal["csv", "parquet"], Option("--format", help="Of the tables and the alerts.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def checked_as_of(given: datetime | None) -> int | None:
    from ebbwatch.models.calendar import FIRST_DAY, LAST_DAY, date_of, day_of

    day = None if given is None else day_of(given.date())
    if day is not None and not FIRST_DAY <= day <= LAST_DAY:
        raise InputError(f"--as-of must be from {date_of(FIRST_DAY)} to {date_of(LAST_DAY)}")
    return day


def services_of(service: Service | None) -> list[Service]:
    return [service] if service else list(Service)


def require_subscriber_id(given: str) -> None:
    from ebbwatch.models.events.causes import MAX_ID_BYTES

    encoded = given.encode(errors="replace")
    if not 0 < len(encoded) <= MAX_ID_BYTES or encoded.decode() != given:
        raise InputError(f"{given[:40]!r} is no subscriber id: an id is 1 to {MAX_ID_BYTES} bytes of UTF-8")


def print_found(found: dict[str, Any], lines: Callable[[dict[str, Any]], Iterable[str]], *, json: bool) -> None:
    """What `--json` chooses between."""
    typer.echo(orjson.dumps(found, option=orjson.OPT_INDENT_2) if json else "\n".join(map(printable, lines(found))))
