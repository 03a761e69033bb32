"""The entry point: finds the command, and turns errors into one line and an exit status."""

import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.printable import printable

COMMANDS = {
    "demo": "Simulate an operator and run the main job on it.",
    "run": "Run the main job on files.",
    "inspect": "Show how a file would be read.",
    "simulate": "Make a seeded operator's events.",
    "train": "Fit and compare the risk models.",
    "model": "Show, publish or roll back a namespace's risk models.",
    "cluster": "Cluster any table, by k-means or exactly.",
    "worker": "Run one worker on Kafka.",
    "load": "Send files to the input topics, and close days by hand.",
    "loads": "List the loads.",
    "unload": "Take a load back.",
    "export": "Write the files of `run` from the live system.",
    "status": "Show lag and clocks.",
    "release": "Let a held clock go on.",
    "tail": "Follow an output topic.",
    "profile": "Look one subscriber up.",
    "triggers": "Preview, pause, resume and approve retention triggers.",
    "deliver": "Post triggers to an HTTP endpoint.",
    "sources": "Show or change how a namespace reads its topics.",
    "dead-letters": "List rejected records, or send them again.",
    "replay": "Rebuild into another namespace, and show what differs.",
    "recover": "Go on after a topic has been lost.",
    "forget": "Erase a subscriber.",
}
"""Each is the Typer `app` of the module of that name in this package."""


class LazyCommands(TyperGroup):
    """Imports only the command that runs, so that `--help` loads no numerical library."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return TyperCommand(cmd_name, help=COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        module = import_module(f"ebbwatch.streams.cli.{str(name).replace('-', '_')}")
        return name, typer.main.get_command(module.app), rest


app = typer.Typer(
    cls=LazyCommands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _show_version(asked: bool) -> None:
    if asked:
        print(import_module("importlib.metadata").version("ebbwatch"))
        raise typer.Exit


@app.callback()
def ebbwatch(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Print the version."),
) -> None:
    """A streaming retention engine for pay-TV and prepaid operators."""


def main() -> None:
    try:
        app(prog_name="ebbwatch")
    except (EbbwatchError, OSError) as error:
        print(printable(f"ebbwatch: {error}"), file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
