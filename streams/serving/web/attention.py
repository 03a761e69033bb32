"""What in a namespace needs a person, most urgent first, and the command that deals with each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal

from ebbwatch.streams.serving.web.metrics import kind_of_hold
from ebbwatch.streams.serving.web.recent import RecentCounts
from ebbwatch.streams.settings.kafka import KafkaOptions

MANY_REJECTS = 0.01
MOST_NAMED = 3

_WAYS_ON = {
    "load": ("Wait for it if it is running. To go on without the rest of it:", "release"),
    "distant_close": ("If that day was mistyped:", "release --withdraw"),
    "open_transaction": ("Have its producer commit or abort it, and then check:", "status"),
}
_OTHER_WAY_ON = ("Load any data that is missing. If none is:", "release")


@dataclass(frozen=True)
class Problem:
    about: Literal["shards", "clock", "triggers", "rejects", "input"]
    service: str | None
    text: str
    command: str


def problems_of(status: dict[str, Any], recent: Mapping[str, RecentCounts], due: date) -> list[Problem]:
    """`status` is that of `status_of`. `due` is the latest day that the wall clock lets close."""
    services = status["services"].items()
    found = [
        *(problem for name, service in services for problem in _stalls(name, service["stalled"])),
        *(problem for name, service in services for problem in _clock(name, service, due)),
        *_triggers(status["triggers"]),
        *(problem for name, _ in services for problem in _rejects(name, recent[name])),
    ]
    if not found and not any(service["accepted"] or service["lag"] for _, service in services):
        text = "The namespace has no events. Send some to its input topics, or load a history:"
        found.append(Problem("input", None, text, "load --rentals FILE --usage FILE --as-of DAY"))
    is_default = status["namespace"] == KafkaOptions.model_fields["namespace"].default
    where = "" if is_default else f" --namespace {status['namespace']}"
    once = {problem.text: problem for problem in reversed(found)}  # a load holds both services' clocks
    return [replace(each, command=f"ebbwatch {each.command}{where}") for each in found if once[each.text] is each]


def _stalls(name: str, stalled: list[str]) -> Iterator[Problem]:
    if stalled:
        text = f"Work on {name} is stalled: {stalled[0]}. The workers' logs give the cause. To list every stall:"
        yield Problem("shards", name, text, "status")


def _clock(name: str, service: dict[str, Any], due: date) -> Iterator[Problem]:
    for reason in service["held"][:MOST_NAMED]:
        advice, command = _WAYS_ON.get(kind := kind_of_hold(reason), _OTHER_WAY_ON)
        clock = "The clock" if kind == "load" else f"The {name} clock"
        yield Problem("clock", name, f"{clock} is held: {reason}. {advice}", command)
    if service["held"] or not service["as_of"]:
        return
    if (late := (due - date.fromisoformat(service["as_of"])).days) > 1:
        text = (
            f"The {name} clock stands at {service['as_of']}, {late:,} days behind, so no new silence is noticed. "
            "Check that the feed flows. To close days by hand, once their data is in:"
        )
        yield Problem("clock", name, text, f"load --as-of {due}")


def _triggers(triggers: dict[str, Any]) -> Iterator[Problem]:
    if triggers["paused"]:
        yield Problem("triggers", None, "Triggers are paused, so no customer is contacted.", "triggers resume")
    for wave in triggers["waiting"]:
        why = "a load or a correction revealed them" if wave["revealed"] else f"the usual number is {wave['usual']:,}"
        text = (
            f"{wave['ready']:,} {wave['service']} triggers about {wave['day']} wait for approval; "
            f"{why}. If the silences are real:"
        )
        yield Problem(
            "triggers", wave["service"], text, f"triggers approve --service {wave['service']} --day {wave['day']}"
        )


def _rejects(name: str, recent: RecentCounts) -> Iterator[Problem]:
    accepted, rejected = recent.since_first_reject()
    if rejected.total() > MANY_REJECTS * (records := accepted + rejected.total()):
        causes = ", ".join(f"{count:,} {cause}" for cause, count in rejected.most_common(MOST_NAMED))
        text = f"{rejected.total():,} of the last {records:,} {name} records were rejected"
        yield Problem("rejects", name, f"{text}: {causes}.", "dead-letters list")
