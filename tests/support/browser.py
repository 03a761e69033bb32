"""Real Chromium, for tests of pages. Import the `page` fixture into a test module."""

import shutil

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def page():
    """A tab. Its `problems` are script and console errors, and its `requests` each address it asked for."""
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=FLAGS) as browser,
    ):
        tab = browser.new_page(viewport={"width": 1280, "height": 900})
        tab.problems, tab.requests = [], []
        tab.on("pageerror", lambda error: tab.problems.append(str(error)))
        tab.on("console", lambda message: message.type == "error" and tab.problems.append(message.text))
        tab.on("request", lambda request: tab.requests.append(request.url))
        yield tab


_CONTRASTS = """() => {
  const channels = (css) => css.match(/[\\d.]+/g).map(Number);
  const linear = (value) => (value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4);
  const luminance = (css) => [0.2126, 0.7152, 0.0722].reduce((sum, by, at) => sum + by * linear(channels(css)[at]), 0);
  function background(element) {
    const own = getComputedStyle(element).backgroundColor;
    return channels(own)[3] === 0 ? background(element.parentElement) : own;
  }
  const hasText = (element) => [...element.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
  return [...document.querySelectorAll("body *:not(script, .heatmap-label *, .annotation *)")]
    .filter((element) => hasText(element) && element.checkVisibility() && !element.closest("#js-plotly-tester"))
    .map((element) => {
      const style = getComputedStyle(element), ink = element instanceof SVGElement ? style.fill : style.color;
      const [dark, light] = [ink, background(element)].map(luminance).sort((a, b) => a - b);
      return (light + 0.05) / (dark + 0.05);
    });
}"""


def lowest_contrast(tab):
    """The WCAG ratio of the least legible text. Chart labels that lie on a shape of their own are left out."""
    return min(tab.evaluate(_CONTRASTS))
