"""`ebbwatch status`: lag and clocks."""

from collections.abc import Iterator
from typing import Any

from ebbwatch.streams.cli.arguments import Json, print_found
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.cli.triggers_text import holds_on_triggers
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

app = new_app()

_MOST_REASONS = 8


@app.command()
@with_settings(KafkaOptions)
def status(settings: Settings, json: Json = False) -> None:
    """Show each service's as-of day, why its clock is held, its lag and its counts."""
    from ebbwatch.streams.serving.status import status_of

    print_found(in_namespace(settings, status_of), _lines, json=json)


def _lines(found: dict[str, Any]) -> Iterator[str]:
    rules = ", ".join(f"{name} {value}" for name, value in (found["rules"] or {}).items() if value is not None)
    yield f"Namespace {found['namespace']}" + (f": {found['shards']} shards, {rules}" if rules else "")
    for name, service in found["services"].items():
        yield from ("", name)
        yield f"  as of        {service['as_of'] or 'no day is closed yet'}"
        yield from (f"  held         {reason}" for reason in service["held"][:_MOST_REASONS])
        if more := service["held"][_MOST_REASONS:]:
            yield f"  held         and {len(more)} more, which --json lists"
        yield f"  lag          {service['lag']:,} ({service['waiting_for'] or 'caught up'})"
        yield from (f"  stalled      {stall}" for stall in service["stalled"][:_MOST_REASONS])
        if unerased := service["unerased_shards"]:
            yield f"  erasures     {unerased} shards have yet to finish the last one"
        yield f"  events       {service['accepted']:,} accepted, {service['duplicates']:,} of them repeats"
        yield from (f"  rejected     {count:,} {cause}" for cause, count in service["rejected"].items())
        statuses = ", ".join(f"{count:,} {status}" for status, count in service["statuses"].items() if count)
        yield f"  subscribers  {service['subscribers']:,}{': ' * bool(statuses)}{statuses}"
        yield f"  models       segments {service['segment_model'] or 'none'}, risk {service['risk_model'] or 'none'}"
        if service["risk_outcome"]:
            yield f"  risk model   {service['risk_outcome']}"
    for line in holds_on_triggers(found["triggers"]):
        yield from ("", line)
    if any(service["held"] for service in found["services"].values()):
        yield from ("", "A held clock goes on when the missing data comes, or after `ebbwatch release`.")
    if any("close by hand" in reason for service in found["services"].values() for reason in service["held"]):
        yield "If that close is a mistake, `ebbwatch release --withdraw` takes it back."
