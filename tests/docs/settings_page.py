"""Writes docs/settings.md from the settings' own descriptions."""

from pathlib import Path
from typing import Literal, get_args, get_origin

from ebbwatch.models.options import FILE_ONLY
from ebbwatch.streams.settings import Settings

PAGE = Path(__file__).resolve().parents[2] / "docs" / "settings.md"
INTRODUCTION = """\
# Settings

A setting comes from its option, an environment variable or a TOML file, in that order. So `max_beta` is `--max-beta`,
`EBBWATCH_MAX_BETA`, or a top-level key of the file. The file is `--config`, `EBBWATCH_CONFIG` or `./ebbwatch.toml`. An
option that repeats is a list in the file, as in `kind = ["voice=call"]`, and JSON in a variable. Settings marked † have
no option. Defaults are in brackets.

`ebbwatch COMMAND --help` shows the settings that a command takes. The exit status is 0 for success, 2 for bad usage or
input that cannot be read, and 1 for other failures.
"""
HEADINGS = {
    "alpha": "Rules",
    "segments": "Segments and genres",
    "triggers": "Triggers",
    "ids": "Input",
    "broker": "Kafka",
    "partitions": "Topics",
    "grace_hours": "Workers",
    "webhook_url": "Delivery",
    "log_level": "Logging",
}
"""Each section's heading, by its first setting."""


def choices_of(field):
    """The words that a setting takes, unless its description has them all."""
    literals = (each for each in (field.annotation, *get_args(field.annotation)) if get_origin(each) is Literal)
    words = [word for literal in literals for word in get_args(literal)]
    return "" if all(word in field.description for word in words) else f" One of `{'`, `'.join(words)}`."


def page():
    lines = [INTRODUCTION.rstrip()]
    for group in Settings.__bases__[1:]:
        for name, field in group.model_fields.items():
            if name in HEADINGS:
                lines.append(f"\n## {HEADINGS[name]}\n")
            default = "" if field.default_factory or field.default is None else f" (`{field.default!s}`)"
            default = default.lower() if isinstance(field.default, bool) else default
            mark = " †" if FILE_ONLY in field.metadata else ""
            lines.append(f"- `{name}`{mark}{default}: {field.description}{choices_of(field)}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
