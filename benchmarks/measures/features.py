"""Each feature on files, through the command and the Python API, on a small and a large input.

The large one holds a third of `--events`. The inputs have a seed and a drift that no other measure uses. A command is
timed from start to finish, and a call of the API once its modules are imported.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import ebbwatch
from benchmarks.plan import AS_OF, Plan, Row
from benchmarks.stopwatch import Timing, command
from ebbwatch.models.events.kinds import INPUT_NAMES, Service
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.streams.commands.simulate.files import write_operator

SMALL_EVENTS = 50_000
STEP_EVENTS, STEPS = 100, 20
MONEY = {Service.VOD: "price", Service.PREPAID: "amount"}


def measure(plan: Plan) -> Iterator[Row]:
    for service in plan.services:
        small = dict(_timings(service, plan.scenario(SMALL_EVENTS / plan.events)))
        for step, large in _timings(service, plan.scenario(1 / 3)):
            sizes = {f"small: {SMALL_EVENTS:,} rows": small[step], f"large: {plan.events // 3:,}": large}
            yield {"service": service, "step": step, **sizes}


def _timings(service: Service, scenario: Scenario) -> Iterator[Timing]:
    with TemporaryDirectory() as name:
        folder, scenario = Path(name), replace(scenario, seed=20, drift=0.3)
        [(plain, _)] = write_operator(folder / "plain", scenario, [service], "csv")
        eventful = replace(scenario, corrections=0.05, accounts=True)
        (corrected, _), (accounts, _) = write_operator(folder / "corrected", eventful, [service], "csv")
        yield from _commands(service, plain, corrected, accounts, folder / "out")
        yield from _calls(service, plain, folder / "out")


def _commands(service: Service, plain: Path, corrected: Path, accounts: Path, out: Path) -> Iterator[Timing]:
    money, option = MONEY[service], f"--{INPUT_NAMES[service]}"
    expressions = ["--where", "subscriber_id NOT LIKE '%00'", "--set", f"{money}={money} * 1.2"]
    steps = {
        "`run --no-risk`": [plain, "--no-risk"],
        "with `--where` and `--set`": [plain, "--no-risk", *expressions],
        "with `--format parquet`": [plain, "--no-risk", "--format", "parquet"],
        "with revisions and voids": [corrected, "--no-risk"],
        "with those and `--accounts`": [corrected, "--no-risk", "--accounts", accounts],
        "`run` with risk": [plain],
    }
    for step, arguments in steps.items():
        yield f"{step}, s", command("run", option, *arguments, "--as-of", AS_OF, "--out", out, says="report.html")[1]
    yield command("inspect", plain, says="subscriber_id")


def _calls(service: Service, plain: Path, out: Path) -> Iterator[Timing]:
    frame = pl.read_csv(plain, try_parse_dates=True).to_pandas()
    run, engine = ebbwatch.run, ebbwatch.Engine(service.value)
    begun = time.monotonic()
    results = run(**{INPUT_NAMES[service]: frame}, as_of=AS_OF, risk=False)
    yield "`ebbwatch.run(frame, risk=False)`, s", time.monotonic() - begun
    yield _call("its `profiles` and `alerts`", lambda: (results.profiles, results.alerts))
    yield _call("its `save`, with the report", lambda: results.save(out))
    history, latest = frame[: -STEPS * STEP_EVENTS], frame[-STEPS * STEP_EVENTS :]
    yield _call("`Engine.add` of the history", lambda: engine.add(history))
    yield _call("`Engine.close`", lambda: engine.close(AS_OF - timedelta(days=1)))
    begun = time.monotonic()
    for first in range(0, len(latest), STEP_EVENTS):
        engine.add(latest[first : first + STEP_EVENTS])
    yield f"`Engine.add` of {STEP_EVENTS} events, ms", 1000 * (time.monotonic() - begun) / STEPS


def _call(step: str, call: Callable[[], object]) -> Timing:
    begun = time.monotonic()
    call()
    return f"{step}, s", time.monotonic() - begun
