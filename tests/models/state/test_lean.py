from hypothesis import given, settings
from hypothesis import strategies as st

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.lean import LeanShard
from ebbwatch.models.state.shard import Shard
from tests.support.events import events_of

RECORDS = st.fixed_dictionaries(
    {
        "subscriber_id": st.sampled_from("abc"),
        "time": st.integers(1, 12).map("2024-{:02d}-09".format),
        "event_id": st.sampled_from([None, "1", "2", "3"]),
        "kind": st.sampled_from(["call", "sms", "recharge"]),
        "quantity": st.integers(0, 2),
        "amount": st.integers(0, 9),
    }
)


def results(kind, batches):
    shard = kind(Service.PREPAID, Rules())
    for batch in batches:
        shard.add(events_of("prepaid", batch), arrival_day=0)
        shard.expect(3)
    shard.complete()
    return shard.close(20_100).tolist(), shard.profiles().rows(), shard.duplicates, shard.kept_events


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(RECORDS, min_size=1, max_size=15), min_size=1, max_size=4))
def test_a_lean_shard_gives_the_alerts_profiles_and_counts_of_a_whole_one(batches):
    assert results(LeanShard, batches) == results(Shard, batches)
