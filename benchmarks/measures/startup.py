"""How long small commands take, start to finish.

The first `demo` has an empty cache of compiled kernels, as after an install.
"""

import statistics
from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks.files import simulated_file
from benchmarks.plan import Plan, Row
from benchmarks.processes import EBBWATCH, seconds_of
from ebbwatch.models.events.kinds import Service


def measure(plan: Plan) -> Iterator[Row]:
    path, rows = simulated_file(Service.VOD, plan.scenario(1000 / plan.events), "csv")
    commands = {
        "--help": lambda folder: [EBBWATCH, "--help"],
        f"run on {rows:,} rows": lambda folder: [EBBWATCH, "run", "--rentals", path, "--out", folder],
        "first demo": lambda folder: ["env", "-C", folder, f"NUMBA_CACHE_DIR={folder}", EBBWATCH, "demo"],
    }
    for name, command in commands.items():
        timings = []
        for _ in range(plan.repeats):
            with TemporaryDirectory() as folder:
                timings.append(seconds_of(command(folder)))
        yield {"command": name, "seconds": statistics.median(timings), "slowest": max(timings)}
