"""What the commands say of triggers."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.options import TriggerOptions

if TYPE_CHECKING:
    from ebbwatch.models.triggers.results import CampaignResults, GroupTotals, Interval
    from ebbwatch.streams.triggers.preview import Preview


def holds_on_triggers(status: dict[str, Any]) -> Iterator[str]:
    if status["paused"]:
        yield f"Triggers are paused, with {status['pending']:,} pending, until `ebbwatch triggers resume`."
    for wave in status["waiting"]:
        why = "a load or a correction revealed their silence" if wave["revealed"] else f"{wave['usual']:,} is usual"
        yield (
            f"{wave['service']}: {wave['ready']:,} triggers of {wave['day']} wait for approval, since {why}. "
            "Give `ebbwatch triggers approve`, or `discard`."
        )
    for name, service in status["services"].items():
        for column in service["unknown_columns"]:
            yield f"{name}: a rule's `where` reads {column!r}, which is no column and nobody's attribute."
    if status["expired"]:
        yield f"So far {status['expired']:,} triggers have expired unsent."


def status_lines(status: dict[str, Any]) -> Iterator[str]:
    if not status["paused"]:
        yield "Triggers are on."
    yield from holds_on_triggers(status)
    for name, service in status["services"].items():
        yield from ("", name)
        for count in ("sent", "pending", "cooling_down", "expired"):
            yield f"  {count.replace('_', ' '):<13} {service[count]:,}"


def preview_lines(service: Service, found: "Preview", options: TriggerOptions) -> Iterator[str]:
    held_out = f", {found.held_out:,} of them held out" if found.held_out else ""
    yield f"{service}: {found.by_rule.total():,} would be sent{held_out}"
    for place, count in sorted(found.by_rule.items()):
        rule = options.triggers[place]
        limit = f", at most {rule.max_per_day:,} a day" if rule.max_per_day else ""
        yield f"  {count:>9,}  by rule {place + 1}, {rule.label}{limit}"
    for reason, count in found.not_sent.most_common():
        yield f"  {count:>9,}  not sent: {reason.name.lower().replace('_', ' ').replace('cool ', 'cool-')}"
    for name in found.unknown:
        yield f"  A rule names the {name}, which {service} does not have now."


def results_lines(results: "CampaignResults") -> Iterator[str]:
    if not results.comparisons:
        yield "No trigger has been sent yet."
        return
    yield f"Within {results.window_days} days of each trigger, with 95% intervals in brackets."
    for each in results.comparisons:
        variant = "" if each.variant in (None, each.rule) else f", variant {each.variant}"
        yield from ("", f"{each.service}: {each.rule}{variant}")
        yield _group_line("contacted", each.contacted) + (
            f"; {each.unfinished:,} more unfinished" * bool(each.unfinished)
        )
        yield _group_line("held out", each.hold_out)
        if returned := each.returned:
            yield f"  {'returns':<10} {_spelled(returned.each, '+.1%')}, or {_spelled(returned.total, '+,.0f')} people"
        if spend := each.spend:
            yield f"  {'spend':<10} {_spelled(spend.each, '+,.2f')} each, or {_spelled(spend.total, '+,.0f')} in all"
        yield f"  {each.summary}"


def _group_line(name: str, group: "GroupTotals") -> str:
    count = group.triggers
    outcome = f", {group.returned / count:.1%} returned, {group.spend / count:,.2f} spent each" if count else ""
    return f"  {name:<10} {count:,}{outcome}"


def _spelled(interval: "Interval", form: str) -> str:
    return f"{interval.estimate:{form}} ({interval.low:{form}} to {interval.high:{form}})"
