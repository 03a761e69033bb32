"""The dashboard in real Chromium when things go wrong, on a worker in memory."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support.browser import lowest_contrast, page  # noqa: F401
from tests.support.live import eventually
from tests.support.web import Site

pytestmark = pytest.mark.servers
expect.set_options(timeout=90_000)

TOKEN = "t0ken-Hq2"
# Far from UTC, and where the day will not end during the run.
ZONE = next(zone for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago") if datetime.now(ZoneInfo(zone)).hour < 23)
TODAY = datetime.now(ZoneInfo(ZONE)).date()


def command(live, *words):
    """In a thread, since the browser's event loop runs in this one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(live.command, *words).result()


def rental(subscriber, days_ago):
    return {"subscriber_id": subscriber, "time": str(TODAY - timedelta(days_ago)), "price": 4.5}


@pytest.fixture
def site(memory_live, monkeypatch):
    monkeypatch.setenv("EBBWATCH_WEB_TOKEN", TOKEN)
    return Site(memory_live.worker("--web-port", 0, "--timezone", ZONE, "--no-retrain").ready(), TOKEN)


@pytest.fixture
def tab(memory_live, site, page):  # noqa: F811
    """Ada has churned, and Bob is active."""
    memory_live.send("rentals", [rental("ada", 130), *(rental("bob", days) for days in range(1, 130, 9))])
    command(memory_live, "load", "--as-of", TODAY - timedelta(1))
    eventually(lambda: site.json("/api/status")["caught_up"])
    page.goto(site.url)
    return page


def sign_in(tab, token=TOKEN):
    tab.fill("#token", token)
    tab.click("#unlock button")


def look_up(tab, subscriber):
    tab.fill("#subscriber", subscriber)
    tab.press("#subscriber", "Enter")


def test_the_state_stays_in_view_with_the_command_that_deals_with_it(memory_live, site, page):  # noqa: F811
    page.set_viewport_size({"width": 390, "height": 600})
    page.goto(site.url)
    state = page.locator("#state")
    expect(state).to_contain_text("no events")
    memory_live.send("rentals", [rental("ada", 9)])
    command(memory_live, "load", "--as-of", TODAY - timedelta(9))
    expect(state.locator("code")).to_contain_text("ebbwatch load --as-of")
    expect(page.locator(".tile.warning")).to_contain_text("as-of day")
    command(memory_live, "load", "--as-of", TODAY - timedelta(1))
    expect(state).to_contain_text("All is well")
    memory_live.send("rentals", [{"subscriber_id": "ada", "time": "soon"}] * 7)
    expect(state).to_contain_text("7 bad_time")
    command(memory_live, "triggers", "pause")
    expect(state.locator("code")).to_have_text(f"ebbwatch triggers resume --namespace {memory_live.namespace}")
    expect(page.locator("#problems code")).to_contain_text("dead-letters list")
    page.locator("footer").scroll_into_view_if_needed()
    expect(state).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_token_is_refused_accepted_and_given_up(tab):
    look_up(tab, " ada ")
    expect(tab.locator("#profiles")).to_contain_text("needs the token")
    sign_in(tab, "wrong")
    expect(tab.locator("#refused")).to_be_visible()
    sign_in(tab)
    expect(tab.locator(".profile h3")).to_contain_text("churned")
    expect(tab.locator("#refused")).to_be_hidden()
    tab.click("#sign-out")
    expect(tab.locator("#unlock")).to_be_visible()
    expect(tab.locator(".profile")).to_have_count(0)
    assert tab.evaluate("sessionStorage.length") == 0
    assert not any(TOKEN in address for address in tab.requests)


def test_a_subscriber_has_an_address_and_their_page_follows_them(tab, memory_live):
    sign_in(tab)
    sent = datetime.now(UTC).astimezone(ZoneInfo(ZONE))
    expect(tab.locator("#alerts td").first).to_contain_text(re.compile(f"{sent:%H}:|{sent - timedelta(minutes=5):%H}:"))
    tab.locator("#alerts a").first.focus()
    focused = tab.evaluate("document.activeElement.dataset.key")
    memory_live.send("rentals", [rental("ada", days) for days in range(10, 130, 20)])
    expect(tab.locator("#alerts")).to_contain_text("retracted churned")
    assert tab.evaluate("document.activeElement.dataset.key") == focused

    tab.keyboard.press("Enter")
    expect(tab.locator(".profile")).to_contain_text("7 rentals")
    tab.go_back()
    expect(tab.locator("#clocks")).to_be_visible()
    tab.go_forward()
    tab.reload()
    expect(tab.locator("#who")).to_have_text("ada")
    memory_live.send("rentals", [rental("ada", 2)])
    expect(tab.locator(".profile")).to_contain_text("8 rentals")
    for scheme in "light", "dark":
        tab.emulate_media(color_scheme=scheme)
        assert lowest_contrast(tab) >= 4.5
    command(memory_live, "forget", "ada")
    expect(tab.locator("#profiles")).to_contain_text("no subscriber")


def test_a_hung_or_proxied_worker_is_told_in_plain_words(tab):
    sign_in(tab)
    look_up(tab, "bob")
    expect(tab.locator(".profile")).to_be_visible()
    hung = []
    tab.route("**/api/**", lambda route: hung.append(route))
    look_up(tab, "ada")
    expect(tab.locator("#state")).to_contain_text("The worker does not answer")
    expect(tab.locator("#updated")).to_contain_text("Last update")
    expect(tab.locator(".profile")).to_have_count(0)

    proxy = {"status": 502, "content_type": "text/html", "body": "<h1>Bad Gateway</h1>"}
    tab.route("**/api/**", lambda route: route.fulfill(**proxy))
    for route in hung:
        route.fulfill(**proxy)
    for place in "#state", "#profiles":
        expect(tab.locator(place)).to_contain_text("a proxy answered in its place, with status 502")
    tab.unroute_all()
    expect(tab.locator("#state")).to_contain_text("All is well")
    expect(tab.locator(".profile h3")).to_contain_text("churned")


def test_a_welcome_back_is_counted_and_shows_on_the_subscribers_page(tab, memory_live):
    expect(tab.locator("#triggers")).to_contain_text("No trigger has been sent yet")
    memory_live.send("rentals", [{"subscriber_id": "ada", "time": datetime.now(UTC).isoformat()}])
    expect(tab.locator("#triggers")).to_contain_text("1 trigger sent")
    expect(tab.locator(".tile", has_text="events a second").locator("strong")).to_have_text(
        re.compile(r"^[\d.,]*[1-9]")
    )
    sign_in(tab)
    look_up(tab, "ada")
    expect(tab.locator(".card", has_text="Triggers").last).to_contain_text("welcome back")
