"""Measure Ebbwatch against its peers, on simulated data and real Kafka. Needs Linux, a JDK and Maven.

The exit status is 1 if a measure fails or any answers differ.
Peers, feeds and files are kept in .cache/benchmarks.
"""

import argparse
import inspect
import signal
import sys

from benchmarks import clustering, forecast, risk
from benchmarks.engines import ENGINES
from benchmarks.feeds import UNTIDY
from benchmarks.files import SHAPES
from benchmarks.measures import (
    backlog,
    commands,
    deliver,
    features,
    files,
    idle,
    large,
    latency,
    load,
    rebalance,
    scale,
    sources,
    startup,
    state,
    unload,
    untidy,
    workers,
)
from benchmarks.plan import EVENTS_A_SUBSCRIBER, Plan
from benchmarks.table import Verdict, markdown
from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.kinds import Service

MEASURES = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        backlog,
        untidy,
        sources,
        latency,
        idle,
        rebalance,
        files,
        load,
        scale,
        state,
        large,
        workers,
        startup,
        commands,
        features,
        unload,
        deliver,
        risk,
        forecast,
        clustering,
    )
}


def parse() -> tuple[list[str], Plan]:
    titles = "\n".join(f"  {name:12}{str(module.__doc__).splitlines()[0]}" for name, module in MEASURES.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"measures:\n{titles}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    feeds, engines, services = [style.name for style in UNTIDY], list(ENGINES), list(Service)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help="default: all")
    parser.add_argument("--events", type=int, default=10_000_000, help="default: %(default)s")
    parser.add_argument("--subscribers", type=int, help=f"default: one for every {EVENTS_A_SUBSCRIBER} events")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs, of which the median counts")
    parser.add_argument("--engines", nargs="+", choices=engines, default=engines, help="the first is the reference")
    parser.add_argument("--services", nargs="+", type=Service, choices=services, default=services)
    parser.add_argument("--feeds", nargs="+", choices=feeds, default=feeds, help="for `untidy`")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES), help="for `files`")
    options = vars(parser.parse_args())
    measures = options.pop("measures") or list(MEASURES)
    if unknown := set(measures) - set(MEASURES):
        parser.error(f"no measure named {', '.join(unknown)}; choose from {', '.join(MEASURES)}")
    if min(options["events"], options["repeats"]) < 1:
        parser.error("--events and --repeats must be at least 1")
    return measures, Plan(**options)


def report(name: str, plan: Plan) -> bool:
    """Print a measure's table, as far as it got. Returns whether it finished with all answers agreeing."""
    rows, finished = [], False
    try:
        for row in MEASURES[name].measure(plan):
            rows.append(row)
        finished = True
    except (RuntimeError, EbbwatchError) as error:
        print(f"{name} failed: {error}", file=sys.stderr)
    finally:
        print(f"\n## {name}\n\n{inspect.getdoc(MEASURES[name])}\n\n{markdown(rows)}", flush=True)
    verdicts = (cell for row in rows for cell in row.values() if isinstance(cell, Verdict))
    return finished and not any(verdict.differing for verdict in verdicts)


def main() -> int:
    measures, plan = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    passed = [report(name, plan) for name in measures]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
