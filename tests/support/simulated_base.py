"""A simulated prepaid base that lives through several months beside a campaign."""

from functools import cache

import numpy as np
import polars as pl

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.records import json_values
from ebbwatch.models.simulation.scenario import Scenario
from tests.support.campaign import Campaign
from tests.support.events import events_of
from tests.support.histories import day

FIRST, LAST = "2024-01-01", "2024-06-14"


@cache
def simulated_usage(subscribers, seed=0):
    """As a frame, and as events."""
    frame = pl.concat(Feed(Service.PREPAID, Scenario(day(LAST), subscribers, months=16, seed=seed)).history())
    return frame, events_of("prepaid", json_values(frame))


class Operator(Campaign):
    """Its history is loaded, and closed through the day before `FIRST`."""

    def __init__(self, subscribers, seed=0, **options):
        super().__init__(made=f"{FIRST}T12:00", **options)
        self.frame, self._events = simulated_usage(subscribers, seed)
        self.take(self._events.take(np.flatnonzero(self._events.records["day"] < day(FIRST))))
        self.close("2023-12-31", now=f"{FIRST}T12:00")

    def live(self):
        return self.live_through(
            FIRST, LAST, lambda on: self._events.take(np.flatnonzero(self._events.records["day"] == on))
        )
