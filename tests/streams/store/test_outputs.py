import json

import pytest

from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.triggers.dispatch import send
from ebbwatch.models.triggers.eligibility import Eligibility, judge
from ebbwatch.streams.kafka.batch_reader import read_batches
from ebbwatch.streams.store import outputs
from ebbwatch.streams.store.topics import OUTPUT_NAMES
from tests.support.campaign import Campaign
from tests.support.events import events_of
from tests.support.histories import day, operator_events, operator_model


@pytest.fixture(scope="module")
def of_every_kind():
    campaign = Campaign(made="2023-04-21")
    engine, events = campaign.engine, [each for each in operator_events() if each[1] <= day("2023-04-30")]
    fields = [{"subscriber_id": f'"{who}é', "time": at * 86_400, "kind": k, "amount": a} for who, at, k, a in events]
    engine.add(events_of("prepaid", fields), 0)
    engine.use_risk(operator_model())
    campaign.close("2023-04-10").at("2023-05-01")
    engine.close(day("2023-04-30"))
    engine.use_segments(learn(engine.shard.lrfmp_to_segment(), None, SegmentOptions(segments=2)))
    cases = judge(engine, campaign.book, campaign.policy)
    send(engine, campaign.book, cases.that_are(Eligibility.READY), campaign.policy.options)
    engine.add(events_of("prepaid", [each | {"time": "2023-04-15", "kind": "call"} for each in fields[::20]]), 0)
    return dict(zip(OUTPUT_NAMES, engine.take_outputs(), strict=True))


@pytest.mark.parametrize("topic", OUTPUT_NAMES)
def test_outputs_written_one_by_one_equal_those_written_as_columns(of_every_kind, topic, monkeypatch):
    def written(few_rows):
        monkeypatch.setattr(outputs, "_FEW_ROWS", few_rows)
        batches = [batch.sealed() for batch in outputs.output_batches(of_every_kind[topic], "/here", topic, 20_000)]
        assert max(map(len, batches)) <= 20_000
        return [
            (read.key(at), list(json.loads(read.value(at)).items()), read.headers(at) | {"ce_time": None})
            for read in (read_batches(batch, 0) for batch in batches)
            for at in range(read.size)
        ]

    assert written(few_rows=10**6) == written(few_rows=0) != []
