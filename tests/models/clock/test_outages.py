from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

from ebbwatch.models.calendar import FIRST_MONTH, MONTH_OF_DAY, day_of, last_day_of
from ebbwatch.models.clock.outages import binomial_tail, find_outages
from ebbwatch.models.clock.regulars import STILL_SILENT, Months, count_regulars
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.scenario import Scenario

LAST_DAY = day_of(date(2024, 12, 31))
DECEMBER = int(MONTH_OF_DAY[LAST_DAY])


def steady(subscribers=2000, months=12, silent=0.05):
    """Who used the service in which month; the last is December."""
    return np.random.default_rng(0).random((subscribers, months)) >= silent


def outages(used, ended=None, attributes=None, **options):
    start = DECEMBER + 1 - used.shape[1]
    bits = np.pad(used, ((0, 0), (start - FIRST_MONTH, 1024 - (DECEMBER + 1 - FIRST_MONTH))))
    bitmaps, months = np.packbits(bits, axis=1, bitorder="little").view(np.uint64), Months(start + 1, DECEMBER, start)
    ended = np.zeros(len(used), int) if ended is None else ended
    return find_outages(count_regulars(bitmaps, ended, pl.DataFrame(attributes), months), months, **options)


@pytest.mark.parametrize("service", Service)
def test_two_simulated_years_hold_no_outage_and_each_month_that_loses_a_fifth_is_one(service):
    events = pl.concat(Feed(service, Scenario(LAST_DAY, subscribers=3000)).history())
    used = np.zeros((3000, 24), bool)
    used[events["subscriber_id"].rank("dense") - 1, MONTH_OF_DAY[events["time"].dt.epoch("d")] - DECEMBER + 23] = True
    assert outages(used) == []
    for months in range(6, 25):
        cut = used[:, :months].copy()
        cut[::5, -1] = False
        assert [outage.month for outage in outages(cut)] == [DECEMBER]


@pytest.mark.parametrize("months", [2, 3, 4, 12])
def test_a_small_feed_that_loses_a_month_is_held_however_young(months):
    used = steady(95, months)
    used[:, -1] = False
    assert str(*outages(used)).startswith("100% of regular subscribers were silent in 2024-12")


def test_a_few_who_leave_together_are_no_outage():
    used = steady(30, silent=0)
    used[:19, -1] = False
    assert outages(used) == []


def test_accounts_that_ended_explain_their_silence():
    used, ended = steady(), np.zeros(2000, int)
    used[:800, -1], ended[:800] = False, last_day_of(DECEMBER - 1) + 1
    assert outages(used)
    assert outages(used, ended) == []


def test_an_outage_lasts_while_its_subscribers_stay_silent():
    over, lasting = steady(), steady()
    over[:1000, -3], lasting[:1000, -3:] = False, False
    assert [outage.month for outage in outages(over)] == [DECEMBER - 2]
    assert outages(over, row=STILL_SILENT) == []
    assert [outage.month for outage in outages(lasting, row=STILL_SILENT)] == [DECEMBER - 2]


@pytest.mark.parametrize("size", [60, 900])
def test_a_silence_that_is_confined_to_one_value_names_it_even_if_the_total_barely_moves(size):
    used, rows = steady(), np.arange(2000)
    used[:size, -1] = False
    attributes = {
        "tariff": np.where(rows % 2, "a", "b"),
        "region": np.where(rows < size, "isles", "main"),
        "x": ["y"] * 2000,
    }
    assert str(*outages(used, attributes=attributes)).startswith("100% of regular subscribers with region = isles were")


def test_a_silence_of_all_values_names_none():
    used = steady()
    used[:1000, -1] = False
    (outage,) = outages(used, attributes={"tariff": ["a", "b"] * 1000})
    assert outage.group == ""


def test_an_attribute_that_only_describes_the_usual_silence_holds_nothing():
    used = steady()
    assert outages(used, attributes={"barred": np.where(used[:, -1], "no", "yes")}) == []


@pytest.mark.parametrize(
    ("least", "trials", "chance"),
    [(20, 20, 0.9), (21, 100, 0.2), (60, 400, 0.1), (500_900, 10**6, 0.5), (25, 10**6, 1e-5)],
)
def test_the_binomial_tail_is_scipys(least, trials, chance):
    assert binomial_tail(least, trials, chance) == pytest.approx(binom.sf(least - 1, trials, chance), rel=1e-6)
