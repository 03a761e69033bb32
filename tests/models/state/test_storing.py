import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.errors import DamagedState
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.records import json_values
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.models.state import packing
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.stored import pack, unpack
from tests.support.events import events_of

DECIMALS = st.integers(-(10**9), 10**9).map(lambda number: number / 1000) | st.just(np.nan)
COLUMNS = st.one_of(
    *(arrays(dtype, st.integers(1, 40)) for dtype in ("u1", "u2", "u4", "u8", "i8", "f4", "f8")),
    *(st.lists(DECIMALS, min_size=1, max_size=40).map(lambda values, t=dtype: np.array(values, t)) for dtype in "fd"),
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(column=COLUMNS)
def test_any_column_is_unpacked_as_it_was(column):
    back = np.zeros_like(column)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_BLOCK", 16)
        packing.unpack_into({"x": back}, packing.packed({"x": column}))
    assert np.array_equal(back, column, equal_nan=True)


@pytest.mark.parametrize(("corrections", "most_bytes"), [(0, 15), (0.05, 24)])
def test_usage_is_stored_in_few_bytes_and_restored_whole(corrections, most_bytes):
    feed = Feed(Service.PREPAID, Scenario(20_000, 100, months=1, events=60_000, corrections=corrections))
    journal = Journal(Engine(Shard(Service.PREPAID, Rules())))
    stored = [b"".join(journal.base())]
    for chunk in feed.history():
        for part in chunk.iter_slices(20_000):
            journal.engine.add(events_of("prepaid", json_values(part)), today=0)
            stored.append(b"".join(journal.delta()))
    shard, restored = journal.engine.shard, Journal.restore(stored[0])
    for entry in stored[1:]:
        restored.apply(entry)
    restored.resume()
    assert restored.engine.shard.log.kept.tobytes() == shard.log.kept.tobytes()
    assert sum(map(len, stored)) < most_bytes * shard.log.count


@pytest.mark.parametrize(("field", "value"), [("genres", 1), ("genres", -1), ("kind", 99), ("day", 0)])
def test_stored_events_that_would_index_out_of_bounds_are_refused(field, value):
    events = events_of("vod", [{"subscriber_id": "a", "time": "2024-01-01"}])
    events.records[field] = value
    with pytest.raises(DamagedState):
        Events.from_arrays(unpack(b"".join(pack({}, events.to_arrays())))[1])


def test_a_stored_record_that_is_cut_short_is_refused():
    stored = b"".join(pack({}, {"numbers": np.arange(9)}))
    for size in range(len(stored)):
        with pytest.raises(DamagedState):
            unpack(stored[:size])
