from pathlib import Path
from types import SimpleNamespace

import numpy as np

from ebbwatch.models.clock.live import Feed
from ebbwatch.models.clock.tally import Tally
from ebbwatch.streams.serving.web.metrics import METRICS, kind_of_hold
from ebbwatch.streams.store.loading import unfinished_loads

MANUAL = Path(__file__).parents[4] / "docs" / "operations.md"


def feed_with(counts_by_day):
    tally = Tally()
    for day, count in counts_by_day.items():
        tally.counts[0, day] = count
    tally.latest = np.full(10, max(counts_by_day) * 86_400 + 80_000)
    return Feed({"rentals[0]": tally.to_dict()})


def kinds_of_hold(feed):
    return set(map(kind_of_hold, feed.closable(19_020, {}, 2e9, 0, "UTC").held))


def test_the_clocks_own_words_are_told_apart():
    steady = dict.fromkeys(range(19_000, 19_060), 1000)
    board = SimpleNamespace(values=lambda folder: {"a": {"files": ["hole: x.csv"]}})

    assert kinds_of_hold(feed_with(steady | {19_040: 0})) == {"hole"}
    assert "strays" in kinds_of_hold(feed_with(steady | {19_500: 12}))
    assert kind_of_hold(feed_with(steady).objection_to(19_200)) == "distant_close"
    assert kind_of_hold(*unfinished_loads(SimpleNamespace(control=board))) == "load"


def test_the_manual_names_every_metric():
    assert [name for name in METRICS if f"`{name}`" not in MANUAL.read_text()] == []
