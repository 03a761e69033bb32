"""A small history, and the commands that the tests of backfills share."""

import csv
import subprocess
from datetime import UTC, datetime, timedelta

from tests.support.live import CHECKOUT, EBBWATCH, PATIENCE, Live, Results, ebbwatch

LAST_DAY = "2023-12-31"
MONTHS = {"ana": [1, 3, 8], "bo": [1], "cy": range(1, 13), "di": [2, 3, 10]}


def rentals(crowd=120):
    """Four named subscribers, and a crowd that is varied enough for segments."""
    months = MONTHS | {f"s{n}": [m for m in range(1, 13) if (n + 1) * 2654435761 >> m & 1] for n in range(crowd)}
    return [
        {
            "subscriber_id": name,
            "time": f"2023-{month:02}-{1 + (place + month) % 28:02}",
            "price": 1 + place % 7,
        }
        for place, (name, own) in enumerate(months.items())
        for month in own
    ]


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).date().isoformat()


def as_file(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def calm(folder, rows, *options):
    """What `run` makes of the same rentals."""
    file = as_file(folder / "calm.csv", rows)
    ebbwatch("run", "--rentals", file, "--as-of", LAST_DAY, "--no-risk", "--out", folder / "calm", *options)
    return Results(folder / "calm")


def beside(live, suffix):
    return Live(live.address, f"{live.namespace}-{suffix}", live.folder)


def start(live, *words):
    """The command in a process of its own."""
    command = [*EBBWATCH, *map(str, words), *live.place]
    return subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def replay(source, target, *options):
    """What it printed. It must succeed, and have nothing to complain of."""
    process = start(source, "replay", "--into", target.namespace, *options)
    printed, complaints = process.communicate(timeout=PATIENCE)
    assert (process.returncode, complaints) == (0, "")
    return printed
