import html
import re
from collections import Counter

import polars as pl
import pytest

from tests.support.browser import lowest_contrast, page  # noqa: F401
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


@pytest.mark.servers
@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_the_page_draws_every_chart_offline_legibly_and_fits_the_window(page, demo, width, scheme):  # noqa: F811
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(color_scheme=scheme)
    assert opened(page, demo) >= Counter(churn=2, movements=2, statuses=2, earnings=2, cohorts=2, elbow=2, flows=2)
    assert page.locator("#vod .sankey-link").count() > 0
    assert page.locator(".matrix").count() == 4
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.get_by_text("than the longest break").first.is_visible()
    assert lowest_contrast(page) >= 4.5
    assert (demo.folder / "report.html").stat().st_size < 10e6


@pytest.mark.servers
def test_charts_fit_on_paper_and_a_swipe_on_one_scrolls_the_page(page, demo):  # noqa: F811
    opened(page, demo)
    drawn = "document.querySelectorAll('header, .main-svg, .sankey-node')"
    edges = f"[...{drawn}].map((each) => each.getBoundingClientRect().right)"
    page.evaluate(f"matchMedia('print').addEventListener('change', (is) => is.matches && (window.edges = {edges}))")
    page.pdf(format="A4")
    assert max(page.evaluate("window.edges")) <= (210 - 2 * 12) / 25.4 * 96 + 2

    page.set_viewport_size({"width": 390, "height": 800})
    touch = page.context.new_cdp_session(page)
    touch.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    page.reload()
    for kind in "churn", "cohorts", "flows":
        page.locator(f"[data-chart={kind}]").first.evaluate("(chart) => chart.scrollIntoView({block: 'center'})")
        before = page.evaluate("scrollY")
        for phase, y in [("Start", 450), *(("Move", y) for y in range(430, 300, -20)), ("Cancel", None)]:
            points = [{"x": 200, "y": y}] if y else []
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{phase}", "touchPoints": points})
        page.wait_for_function(f"() => scrollY > {before + 50}")


@pytest.mark.servers
def test_genres_and_names_stay_text_on_the_page(page, odd):  # noqa: F811
    opened(page, odd)
    assert page.evaluate("window.ran") is None
    assert page.locator("main a:not([href^='#']), main i, .genres b").count() == 0
    assert ODD_NAME in "".join(page.locator("[data-chart] svg text").all_text_contents())
    for text in ODD:
        assert text in "".join(page.locator(".genres").all_text_contents())


def test_ids_and_genres_stay_text_in_a_spreadsheet(odd):
    for name in "profiles.csv", "rules.csv":
        cells = odd.table(name).unpivot()["value"]
        assert cells.str.starts_with("'=").any()
        assert not cells.str.starts_with("=").any()


def words_of(results, part="main"):
    """The text of an element of the page, with no browser."""
    page_text = re.sub(r"<script.*?</script>", "", (results.folder / "report.html").read_text("utf-8"), flags=re.S)
    inside = re.search(rf"<(?:section id=.)?{part}.*?</{'main' if part == 'main' else 'section'}>", page_text, re.S)[0]
    return " ".join(html.unescape(re.sub("<.*?>", " ", inside, flags=re.S)).split())


def run_on(rows, folder, *options, header="subscriber_id,time,price"):
    (folder / "in.csv").write_text("\n".join([header, *rows]))
    return results_of(folder / "out", "run", "--rentals", folder / "in.csv", "--no-risk", *options)


def test_the_page_opens_with_the_last_month_and_the_segment_with_most_at_stake(demo):
    last = demo.table("months.csv").filter(service="vod").row(-1, named=True)
    summary = words_of(demo, "summary")
    assert f"{last['churned']} of {last['opening']} subscribers churned" in summary
    assert f"{float(last['churn_rate']):.1%} monthly churn" in summary
    assert f"{float(last['revenue_lost']):,.0f} revenue lost" in summary
    stakes = re.findall(r"Revenue at risk ([\d,.]+) of ([\d,.]+)", words_of(demo, "vod"))
    parts, wholes = ([float(pair[side].replace(",", "")) for pair in stakes] for side in (0, 1))
    assert parts == sorted(parts, reverse=True)
    assert sum(parts) == pytest.approx(wholes[0], abs=len(parts))


@pytest.mark.servers
def test_each_tick_of_a_wide_chart_stands_under_its_own_month(page, tmp_path):  # noqa: F811
    opened(page, run_on([f"a,2024-0{month}-05,3" for month in range(1, 6)], tmp_path, "--as-of", "2024-05-31"))
    ticks = page.locator("[data-chart=earnings] .xtick").all_text_contents()
    assert ticks == [f"{month} 2024" for month in ("Jan", "Feb", "Mar", "Apr", "May")]


def test_what_undoes_the_figures_comes_first(tmp_path):
    rows = [f"s{n % 9},2024-{n % 6 + 1:02}-15,3" for n in range(30)] + [",2024-01-01,3"] * 10
    summary = words_of(run_on(rows, tmp_path, "--as-of", "2024-12-01"), "summary")
    assert re.match(r"Read this first 25% of the input was rejected.*no events from 2024-06-16", summary)
    assert "1 day of December 2024, a part month" in summary


def test_outliers_are_no_part_of_a_share_of_those_judged(tmp_path):
    rows = [f"o{n},{day},{n + 1}" for n in range(40) for day in (f"2023-01-{n % 20 + 1:02}", "2024-05-20")]
    rows += [f"c{n},2023-0{month}-{n % 20 + 1:02},{n + 1}" for n in range(10) for month in (1, 2)]
    text = words_of(run_on(rows, tmp_path, "--as-of", "2024-06-30", "--segments", 2))
    assert "100% of 10 judged" in text
    assert "Not judged 40" in text
    assert "40 of the 40 in the base were outliers" in text


def test_a_tiny_input_reads_well_and_a_window_is_named(tmp_path):
    text = words_of(run_on(["a,2024-01-05,3", "a,2024-06-05,3"], tmp_path, "--window-days", 30))
    assert "From 2 events. Segments see only the last 30 days, with 1 rental." in text
    assert not re.search(r"\b1 (subscribers|months|days|rentals)|None|nan", text)


def test_attributes_are_broken_down_unless_each_value_is_one_subscribers_own(tmp_path):
    accounts = [f"s{n},2024-01-01,{'<i>north</i>' if n < 4 else 'south'},s{n}@example.org" for n in range(10)]
    (tmp_path / "accounts.csv").write_text("\n".join(["subscriber_id,time,region,mail", *accounts]))
    rows = [f"s{n},2024-0{2 if n < 4 else 3}-05,3" for n in range(10)]
    text = words_of(run_on(rows, tmp_path, "--accounts", tmp_path / "accounts.csv", "--as-of", "2024-03-31"))
    assert "<i>north</i> 4 4 0% 12 south 6 0 0% 18" in text
    assert "example.org" not in text


def test_flows_start_on_the_day_of_the_first_placing(demo):
    days = sorted({change["day"] for change in demo.lines("segment-changes.jsonl")})
    assert f"from {days[0]} to {days[-1]}" in words_of(demo, "vod")
