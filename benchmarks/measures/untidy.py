"""The backlog on feeds that are not tidy, against the tidy rate and against Flink.

The feed of one record a producer batch holds the first tenth of the subscribers.
"""

from collections.abc import Iterable, Iterator

from benchmarks.feeds import UNTIDY, Style
from benchmarks.plan import Plan, Row
from benchmarks.race import race
from ebbwatch.models.events.kinds import Service


def measure(plan: Plan) -> Iterator[Row]:
    return against_tidy(plan, plan.services[0], [style for style in UNTIDY if style.name in plan.feeds])


def against_tidy(plan: Plan, service: Service, styles: Iterable[Style]) -> Iterator[Row]:
    engines = [engine for engine in plan.engines if engine in (plan.engines[0], "flink")]
    scenario = plan.scenario()
    tidy = race(engines[0], service, scenario, plan.repeats)
    yield {"service": service, "feed": "tidy", **tidy.row(tidy)}
    for style in styles:
        first, *peers = (race(engine, service, scenario, plan.repeats, style) for engine in engines)
        feed = {"service": service, "feed": style.name}
        yield {**feed, **first.row(tidy), "÷ tidy": first.rate / tidy.rate}
        for peer in peers:
            yield {**feed, **peer.row(tidy), f"{first.engine} ÷ this": first.rate / peer.rate}
