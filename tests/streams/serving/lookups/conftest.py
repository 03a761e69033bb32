from datetime import date

import pytest

from ebbwatch.models.calendar import day_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from tests.support.events import events_of


class Operator:
    """One shard, driven by hand."""

    def __init__(self, service="vod"):
        self.engine = Engine(Shard(Service(service), Rules()))

    def add(self, subscribers, *days, **fields):
        records = [{"subscriber_id": each, "time": day, **fields} for each in subscribers for day in days]
        self.engine.add(events_of(self.engine.shard.service, records), day_of(date(2025, 1, 1)))
        return self

    def close(self, day):
        self.engine.close(day_of(date.fromisoformat(day)))
        return self


@pytest.fixture
def operator():
    return Operator
