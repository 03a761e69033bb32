"""Turns groups of settings into command-line options, so that each is declared once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel, create_model
from pydantic.fields import FieldInfo

from ebbwatch.models.options import FILE_ONLY
from ebbwatch.streams.settings import Settings, load_settings

Command = Callable[..., None]

_CONFIG = typer.Option(envvar="EBBWATCH_CONFIG", metavar="FILE", help="TOML file. Default: ./ebbwatch.toml")
_METAVARS = {int: "N", float: "X", Path: "PATH"}


def new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def only(*names: str) -> type[BaseModel]:
    """A group of just these settings."""
    fields = {name: (Settings.model_fields[name].annotation, Settings.model_fields[name]) for name in names}
    return create_model("Only", **fields)  # type: ignore[call-overload]


def with_settings(*groups: type[BaseModel]) -> Callable[[Command], Command]:
    """Give a command an option for each field of `groups`, and pass it the merged `settings`."""
    fields = {
        name: field for group in groups for name, field in group.model_fields.items() if FILE_ONLY not in field.metadata
    }

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(config: Path | None, **options: Any) -> None:
            given = {name: value for name in fields if (value := options.pop(name)) not in (None, [])}
            command(settings=load_settings(config, given), **options)

        own = inspect.signature(command, eval_str=True).parameters
        parameters = [
            *(parameter for name, parameter in own.items() if name != "settings"),
            *(_parameter(name, _option(field)) for name, field in fields.items()),
            _parameter("config", Annotated[Path | None, _CONFIG]),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _parameter(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _option(field: FieldInfo) -> Any:
    """Values stay text here: the settings model converts and checks them, wherever they come from."""
    kind: Any = field.annotation
    default = "" if field.default_factory or field.default is None else f"  [default: {field.default}]"
    inner = kind if get_origin(kind) is Literal else next(iter(get_args(kind)), kind)
    metavar = "|".join(get_args(inner)) if get_origin(inner) is Literal else _METAVARS.get(inner, "TEXT")
    if kind is bool:
        return Annotated[bool | None, typer.Option(help=f"{field.description}{default}")]
    option = typer.Option(help=f"{field.description}{default}", metavar=field.title or metavar)
    return Annotated[list[str] | None, option] if get_origin(kind) is list else Annotated[str | None, option]
