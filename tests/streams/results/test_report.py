import json
import re
from collections import Counter

import polars as pl
import pytest

from tests.support.browser import page  # noqa: F401
from tests.support.runs import results_of

ODD = [
    "</script><script>window.ran=1</script>",
    '<a href="x">Link</a>',
    "<b>R&amp;B</b>",
    "=1+1",
    "{{ 7*7 }} %{x}",
]
ODD_NAME = "<i>Stars</i>"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return results_of(tmp_path_factory.mktemp("demo"), "demo", "--subscribers", 800)


@pytest.fixture(scope="module")
def odd(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    genres = pl.col("genres").str.replace_many(["Action", "Drama", "Comedy", "Thriller", "Adventure"], ODD)
    rentals = demo.table("events/rentals.csv").with_columns(genres, subscriber_id="=" + pl.col("subscriber_id"))
    rentals.write_csv(folder / "rentals.csv")
    (folder / "own.toml").write_text(f'[segment_names]\n"disloyal" = "{ODD_NAME}"\n')
    options = ["--rentals", folder / "rentals.csv", "--config", folder / "own.toml", "--no-risk"]
    return results_of(folder / "out", "run", *options)


def opened(tab, results):
    address = (results.folder / "report.html").as_uri()
    tab.goto(address)
    charts = tab.locator("[data-chart]")
    for chart in charts.all():
        chart.locator(".main-svg").first.wait_for()
    assert tab.problems == []
    assert tab.requests == [address]
    return Counter(chart.get_attribute("data-chart") for chart in charts.all())


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_draws_every_chart_offline_and_fits_the_window(page, demo, width):  # noqa: F811
    page.set_viewport_size({"width": width, "height": 900})
    assert opened(page, demo) >= Counter(statuses=2, elbow=2, flows=2, rules=5)
    assert page.locator("#vod .sankey-link").count() > 0
    assert "Who is going" in page.locator("#prepaid").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#vod .segment").first.inner_text().count("↑") == 3
    assert (demo.folder / "report.html").stat().st_size < 10e6


def test_genres_and_names_stay_text_on_the_page(page, odd):  # noqa: F811
    opened(page, odd)
    assert page.evaluate("window.ran") is None
    assert page.locator("main a, main i, td b").count() == 0
    drawn = "".join(page.locator("[data-chart] svg text").all_text_contents())
    for text in [*ODD, ODD_NAME]:
        assert text in drawn


def test_ids_and_genres_stay_text_in_a_spreadsheet(odd):
    for name in "profiles.csv", "rules.csv":
        cells = odd.table(name).unpivot()["value"]
        assert cells.str.starts_with("'=").any()
        assert not cells.str.starts_with("=").any()


def statuses_by_month(results):
    text = (results.folder / "report.html").read_text("utf-8")
    return json.loads(re.search(r'data-chart="statuses".*?json">(.*?)</script>', text)[1])


def test_each_bar_is_what_a_run_as_of_that_month_gives(demo, tmp_path):
    chart = statuses_by_month(demo)
    month_end = pl.Series([chart["months"][11] + "-01"]).str.to_date().dt.month_end().item()
    options = ["--rentals", demo.folder / "events" / "rentals.csv", "--as-of", month_end, "--no-risk"]
    then = Counter(results_of(tmp_path, "run", *options).table("profiles.csv")["status"])
    assert len(chart["months"]) == 24
    assert then == Counter({status: row[11] for status, row in chart["counts"].items() if status != "unused"})


def test_a_large_base_is_sampled_and_the_page_says_so(demo, tmp_path, monkeypatch):
    monkeypatch.setattr("ebbwatch.streams.results.report.charts.MOST_JUDGED", 400)
    results = results_of(tmp_path, "run", "--rentals", demo.folder / "events" / "rentals.csv", "--no-risk")
    assert sum(row[-1] for row in statuses_by_month(results)["counts"].values()) == 800
    assert "estimated from 400 subscribers" in (tmp_path / "report.html").read_text("utf-8")
