from pathlib import Path
from types import SimpleNamespace

import numpy as np

from ebbwatch.models.clock.day_counts import DayCounts
from ebbwatch.models.clock.live import FeedVolume, LoadedVolume
from ebbwatch.streams.serving.web.metrics import METRICS, kind_of_hold
from ebbwatch.streams.store.loading import unfinished_loads
from ebbwatch.streams.store.records import RunningLoad

MANUAL = Path(__file__).parents[4] / "docs" / "operations.md"


def feed_with(counts_by_day):
    steps, latest = np.diff([0, *counts_by_day]).tolist(), [max(counts_by_day) * 86_400 + 80_000] * 10
    return FeedVolume({"rentals[0]": DayCounts(steps, [*counts_by_day.values()], latest)}, LoadedVolume())


def kinds_of_hold(feed):
    return set(map(kind_of_hold, feed.closable(19_020, {}, 2e9, 0, "UTC").held))


def test_the_clocks_own_words_are_told_apart():
    steady = dict.fromkeys(range(19_000, 19_060), 1000)
    board = SimpleNamespace(values=lambda folder: {"a": RunningLoad(["hole: x.csv"], 0)})

    assert kinds_of_hold(feed_with(steady | {19_040: 0})) == {"hole"}
    assert "strays" in kinds_of_hold(feed_with(steady | {19_500: 12}))
    assert kind_of_hold(feed_with(steady).objection_to(19_200)) == "distant_close"
    assert kind_of_hold(*unfinished_loads(SimpleNamespace(control=board))) == "load"


def test_the_manual_names_every_metric():
    assert [name for name in METRICS if f"`{name}`" not in MANUAL.read_text()] == []
