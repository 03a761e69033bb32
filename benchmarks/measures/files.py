"""`run --no-risk` against DuckDB computing the profiles alone, start to finish, on two cores.

The files hold three times `--events`. Both are told the as-of day. A shape deals the simulated events anew, at 5, 50
or 500 to a subscriber on average.
"""

import statistics
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.files import shaped_file
from benchmarks.install import python_peer
from benchmarks.plan import AS_OF, Plan, Row
from benchmarks.processes import EBBWATCH, seconds_of
from benchmarks.table import Verdict
from ebbwatch.models.events.kinds import INPUT_NAMES

LRFMP = ("length", "recency", "frequency", "monetary", "periodicity")
TOLERANCE = 1e-3


def measure(plan: Plan) -> Iterator[Row]:
    for shape, service, suffix in product(plan.shapes, plan.services, ("csv", "parquet")):
        path, rows = shaped_file(service, plan.scenario(3), suffix, shape)
        with TemporaryDirectory() as folder:
            ours, theirs = Path(folder, "out", "profiles.csv"), Path(folder, "duckdb.csv")
            run = [EBBWATCH, "run", f"--{INPUT_NAMES[service]}", path, "--no-risk", "--out", ours.parent]
            commands = ([*run, "--as-of", AS_OF], [*python_peer("duckdb_peer.py"), path, service, AS_OF, theirs])
            timings = [[seconds_of(command) for command in commands] for _ in range(plan.repeats)]
            ebbwatch, duckdb = map(statistics.median, zip(*timings, strict=True))
            yield {
                "shape": shape,
                "service": service,
                "format": suffix,
                "rows": rows,
                "ebbwatch s": ebbwatch,
                "duckdb s": duckdb,
                "times as fast": duckdb / ebbwatch,
                "duckdb's profiles": compare_profiles(ours, theirs),
            }


def compare_profiles(ours: Path, theirs: Path) -> Verdict:
    expected, found = (pl.read_csv(path, infer_schema=False) for path in (ours, theirs))
    both = expected.join(found, "subscriber_id", how="full")
    unused = pl.col("status") == "unused"  # has no months to count
    same = pl.all_horizontal(
        pl.col("status").eq_missing(pl.col("status_right")),
        *map(_same_number, LRFMP),
        unused | (_same_number("zero_months") & _same_number("beta")),
    )
    return Verdict(len(both) - len(both.filter(same)), len(expected), "ebbwatch")


def _same_number(column: str) -> pl.Expr:
    left, right = (pl.col(name).cast(pl.Float64).fill_null(-1) for name in (column, f"{column}_right"))
    return (left - right).abs() < TOLERANCE
