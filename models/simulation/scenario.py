"""What to simulate. Equal scenarios give equal events."""

from dataclasses import dataclass

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY, last_day_of


@dataclass(frozen=True)
class Scenario:
    """A history of whole UTC days, through `last_day`, for each service.

    With `events`, everyone's pace is scaled so that the history holds about that many. `drift`, from 0 to 1,
    is how far habits, tastes and prices have moved by the last day. `corrections` is the share of events that are
    revised, voided, refunded or shown as debits. With `accounts`, there are account records too.
    """

    last_day: int
    subscribers: int = 10_000
    months: int = 24
    seed: int = 0
    drift: float = 0.0
    events: int | None = None
    corrections: float = 0.0
    accounts: bool = False

    @property
    def first_day(self) -> int:
        month = int(MONTH_OF_DAY[self.last_day + 1])
        into_month = self.last_day + 1 - int(FIRST_DAY_OF_MONTH[month])
        first_month = month - self.months
        return min(int(FIRST_DAY_OF_MONTH[first_month]) + into_month, last_day_of(first_month))

    @property
    def days(self) -> int:
        return self.last_day + 1 - self.first_day
