"""What to measure on, and how often."""

from dataclasses import dataclass
from datetime import date

from ebbwatch.models.calendar import day_of
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.scenario import Scenario

AS_OF = date(2025, 12, 31)
EVENTS_A_SUBSCRIBER = 50

Row = dict[str, object]


@dataclass(frozen=True)
class Plan:
    events: int
    subscribers: int | None
    repeats: int
    engines: list[str]
    services: list[Service]
    feeds: list[str]
    shapes: list[str]

    def scenario(self, scale: float = 1) -> Scenario:
        subscribers = self.subscribers or self.events / EVENTS_A_SUBSCRIBER
        return Scenario(day_of(AS_OF), max(round(subscribers * scale), 1), events=round(self.events * scale))
