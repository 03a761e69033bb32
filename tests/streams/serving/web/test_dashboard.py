"""The dashboard in real Chromium, on two real workers with a risk model."""

import json
import signal

import polars as pl
from playwright.sync_api import expect

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.serving.lookups.finder import opened_finder
from ebbwatch.streams.settings import load_settings
from tests.support.browser import page  # noqa: F401
from tests.support.live import ebbwatch, eventually
from tests.support.web import Site

TOKEN = "t0ken-Hq2"
MARKUP = '<img src=x onerror="window.ran=1">/ a'


def riskiest_with_no_worker_in_reach(live, **options):
    """The workers refuse whoever has no token."""
    settings = load_settings(None, {"broker": live.address, "namespace": live.namespace, **options})

    async def ask(namespace):
        async with opened_finder(settings, namespace, {}) as finder:
            return await finder.riskiest(30, Service)

    return ranks(in_namespace(settings, ask))


def ranks(profiles):
    return [(each["risk"], each["subscriber_id"]) for each in profiles]


def test_the_api_and_dashboard_show_the_live_system_with_users_text_as_text(live, redis_server, tmp_path, request):
    simulated = ("--service", "vod", "--subscribers", 1500, "--months", 16, "--end", "2025-12-31")
    ebbwatch("simulate", *simulated, "--out", tmp_path / "in")
    rentals = pl.read_csv(tmp_path / "in" / "rentals.csv", infer_schema=False)
    rentals.with_columns(
        pl.col("subscriber_id").replace(rentals["subscriber_id"][0], MARKUP),
        pl.col("genres").str.replace("Drama", MARKUP, literal=True),
    ).write_csv(tmp_path / "rentals.csv")
    workers = [live.worker("--redis", redis_server.url, environment={"EBBWATCH_WEB_TOKEN": TOKEN}) for _ in range(2)]
    live.command("load", "--rentals", tmp_path / "rentals.csv", "--as-of", rentals["time"].max()[:10])
    eventually(lambda: live.status("vod")["risk_model"])
    results, sites = live.export(), [Site(worker, TOKEN) for worker in workers]

    risks = results.profiles.select(pl.col("risk").cast(float), "subscriber_id").drop_nulls()
    top = sorted(risks.rows(), reverse=True)[:30]
    for site in sites:
        assert ranks(site.json("/api/riskiest?limit=30")["profiles"]) == top
    to_call = site.json("/api/riskiest?by=value_at_risk")["profiles"]
    flagged = results.profiles.filter(pl.col("high_risk").cast(str) == "true")["value_at_risk"].cast(float)
    assert [each["value_at_risk"] for each in to_call] == flagged.sort(descending=True).head(20).to_list()
    assert riskiest_with_no_worker_in_reach(live) == top
    eventually(lambda: riskiest_with_no_worker_in_reach(live, redis=redis_server.url) == top)
    segments = json.loads((results.folder / "segments.json").read_text())["vod"]["segments"]
    served = site.json("/api/segments")["vod"]["segments"]
    assert [(each["name"], each["size"]) for each in served] == [(each["name"], each["size"]) for each in segments]
    assert len(site.json("/api/rules")["rules"]) == len(pl.read_csv(results.folder / "rules.csv")) > 0
    eventually(lambda: site.metric("model_age_seconds", service="vod", model="risk"))

    as_of = live.status("vod")["as_of"]
    page = request.getfixturevalue("page")  # noqa: F811 (its event loop would clash with that of a command)
    expect.set_options(timeout=90_000)
    page.goto(site.url)
    expect(page.locator("#clocks")).to_contain_text(as_of)
    expect(page.locator(".segment")).to_have_count(len(segments))
    expect(page.locator("#alerts")).to_contain_text("needs the token")
    page.fill("#token", TOKEN)
    page.click("#unlock button")
    expect(page.locator("#alerts a")).to_have_count(10)
    page.locator("#riskiest a").first.click()
    expect(page.locator("#who")).to_contain_text(to_call[0]["subscriber_id"])
    expect(page.locator(".profile")).to_contain_text(to_call[0]["reasons"][0])
    for subscriber, answer in [(MARKUP, "Months used"), (f"no {MARKUP}", "There is no subscriber")]:
        page.fill("#subscriber", subscriber)
        page.press("#subscriber", "Enter")
        expect(page.locator("#who")).to_have_text(subscriber)
        expect(page.locator("#profiles")).to_contain_text(answer)
    page.click("text=Overview")
    expect(page.locator("#genres")).to_contain_text("<img src=x")
    expect(page.locator("#rate .scatterlayer .trace")).to_have_count(2)

    expect(page.locator("#triggers")).to_contain_text("No trigger has been sent yet")

    live.send("rentals", [b"not JSON"] * 7)
    expect(page.locator(".tile", has_text="rejected").locator("strong")).to_have_text("7")
    page.set_viewport_size({"width": 375, "height": 800})
    eventually(lambda: page.evaluate("document.documentElement.scrollWidth") <= 375)
    assert page.locator("#alerts").evaluate("(card) => card.scrollWidth <= card.clientWidth")
    assert page.locator("main img").count() == 0
    assert [problem for problem in page.problems if "status of 40" not in problem] == []
    assert all(address.startswith(site.url) and TOKEN not in address for address in page.requests)

    workers[-1].process.send_signal(signal.SIGSTOP)
    expect(page.locator("#state")).to_contain_text("The worker does not answer")
    workers[-1].process.send_signal(signal.SIGCONT)
    expect(page.locator("#state")).not_to_contain_text("The worker does not answer")
