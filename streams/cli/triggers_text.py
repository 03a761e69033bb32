"""What the commands say of triggers."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.options import TriggerOptions

if TYPE_CHECKING:
    from ebbwatch.streams.triggers.preview import Preview


def holds_on_triggers(status: dict[str, Any]) -> Iterator[str]:
    if status["paused"]:
        yield f"Triggers are paused, with {status['pending']:,} pending, until `ebbwatch triggers resume`."
    for wave in status["waiting"]:
        yield (
            f"{wave['service']}: {wave['ready']:,} triggers of {wave['day']} wait for approval, since "
            f"{wave['usual']:,} is usual. Give `ebbwatch triggers approve`, or `discard`."
        )


def status_lines(status: dict[str, Any]) -> Iterator[str]:
    yield from list(holds_on_triggers(status)) or ["Triggers are on."]
    for name, service in status["services"].items():
        yield from ("", name, f"  pending    {service['pending']:,}")
        for group, counts in service["groups"].items():
            triggered, returned = counts["triggered"], counts["returned"]
            share = f" ({returned / triggered:.1%})" if triggered else ""
            yield f"  {group.replace('_', '-'):<10} {triggered:,} triggered, {returned:,} came back{share}"


def preview_lines(service: Service, found: "Preview", options: TriggerOptions) -> Iterator[str]:
    held_out = f", {found.held_out:,} of them held out" if found.held_out else ""
    yield f"{service}: {found.by_rule.total():,} would be sent{held_out}"
    for place, count in sorted(found.by_rule.items()):
        yield f"  {count:>9,}  by rule {place + 1}, {options.triggers[place].label}"
    for verdict, count in found.refused.most_common():
        yield f"  {count:>9,}  not sent: {verdict.name.lower().replace('_', ' ').replace('cool ', 'cool-')}"
    for name in found.unknown_segments:
        yield f"  A rule names the segment {name!r}, and {service} has no such segment now."
