"""Writes docs/settings.md from the settings' own descriptions."""

from pathlib import Path

from ebbwatch.models.options import FILE_ONLY
from ebbwatch.streams.settings import Settings

PAGE = Path(__file__).resolve().parents[2] / "docs" / "settings.md"
INTRODUCTION = """\
# Settings

A setting comes from its option, an environment variable or a TOML file, in that order. So `max_beta` is `--max-beta`,
`EBBWATCH_MAX_BETA`, or a top-level key of the file. The file is `--config`, `EBBWATCH_CONFIG` or `./ebbwatch.toml`; an
unknown key in it is an error. A list in a variable is JSON. Settings marked † have no option.

```toml
broker = "kafka-1:9092,kafka-2:9092"
timezone = "Europe/Istanbul"
kind = ["voice=call", "topup=recharge"]
```

`ebbwatch COMMAND --help` shows the settings that a command takes. The exit status is 0 for success, 2 for bad usage or
input that cannot be read, and 1 for other failures.
"""


def page():
    lines = [INTRODUCTION, "| Setting | Default | Meaning |", "|---|---|---|"]
    for group in Settings.__bases__[1:]:
        for name, field in group.model_fields.items():
            default = "" if field.default_factory or field.default is None else f"`{field.default!s}`"
            default = default.lower() if isinstance(field.default, bool) else default
            mark = " †" if FILE_ONLY in field.metadata else ""
            lines.append(f"| `{name}`{mark} | {default} | {field.description} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
