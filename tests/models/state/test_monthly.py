import numpy as np

from ebbwatch.models.calendar import MONTH_OF_DAY
from ebbwatch.models.events.kinds import Kind, Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.monthly import monthly_histories
from ebbwatch.models.state.shard import Shard
from tests.support.events import accounts_of, events_of


def by_month(histories):
    """For each subscriber: their ending, and each month's spend and last day of usage."""
    found = []
    for history in histories:
        for row in range(len(history)):
            own = history.entries[history.starts[row] : history.starts[row + 1]]
            months, is_spend = MONTH_OF_DAY[own["day"]], np.isin(own["kind"], [Kind.RECHARGE, Kind.REFUND])
            spend = np.bincount(months, np.nan_to_num(own["money"]) * is_spend, 700).round(6)
            last_days = np.zeros(700)
            np.maximum.at(last_days, months, own["day"] * own["used"])
            found.append((history.ending[row], history.months[row].tolist(), spend.tolist(), last_days.tolist()))
    return sorted(found)


def test_months_read_straight_from_the_log_equal_those_of_the_events():
    random = np.random.default_rng(1)
    events = [
        {
            "subscriber_id": str(random.integers(8)),
            "time": str(np.datetime64("2024-01-01") + random.integers(200)),
            "event_id": str(random.integers(40)),
            "kind": str(random.choice(["call", "recharge"])),
            "quantity": int(random.integers(2)),
            "amount": int(random.integers(-5, 20)),
            "revision": int(random.integers(2)),
            "void": bool(random.random() < 0.1),
        }
        for _ in range(400)
    ]
    statuses = [("1", "03", "terminated"), ("2", "02", "terminated"), ("2", "04", "activated"), ("3", "01", "excluded")]
    accounts = [{"subscriber_id": id_, "time": f"2024-{month}-10", "status": word} for id_, month, word in statuses]
    shard = Shard(Service.PREPAID, Rules())
    shard.add(events_of("prepaid", events), 0)
    shard.add(accounts_of("prepaid", accounts), 0)
    monthly, whole = list(monthly_histories(shard)), shard.history(shard.listed())
    assert sum(len(history.entries) for history in monthly) < len(whole.entries) / 2
    assert by_month(monthly) == by_month([whole])


def test_a_base_with_more_cells_than_a_short_integer_holds():
    times = ("2024-01-05", "2024-01-06", "2024-02-05")
    shard = Shard(Service.PREPAID, Rules())
    shard.add(events_of("prepaid", [{"subscriber_id": str(n), "time": t} for n in range(17_000) for t in times]), 0)
    assert sum(len(history.entries) for history in monthly_histories(shard)) == 34_000
