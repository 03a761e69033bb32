"""The first guide is followed whole, output and all. Of the others, the commands and settings must parse."""

import re
import shlex

import pytest

from ebbwatch.streams.settings import load_settings
from tests.support.live import CHECKOUT, ebbwatch

GUIDES = {path.name: path.read_text() for path in sorted((CHECKOUT / "docs").glob("guide-*.md"))}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def steps(page):
    """Each command's words, and the lines shown after it."""
    shown = re.findall(r"^\$ ebbwatch (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE)
    return [(shlex.split(command), output.splitlines()) for command, output in shown]


def test_the_analyst_sees_what_the_guide_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = GUIDES["guide-files.md"]
    (tmp_path / "orders.csv").write_text(blocks(page, "csv")[0])
    for words, shown in steps(page):
        printed = ebbwatch(*words).splitlines()
        # A forecast's figures can differ between versions of LightGBM.
        exact = [line for line in shown if line != "..." and "risk:" not in line.lower()]
        assert exact and [line for line in exact if line not in printed] == []


@pytest.mark.parametrize("name", ["guide-topics.md", "guide-campaign.md"])
def test_a_guides_commands_and_settings_exist(name, tmp_path):
    (config := tmp_path / "ebbwatch.toml").write_text(blocks(GUIDES[name], "toml")[0])
    settings = load_settings(config, {})
    assert settings.source or settings.triggers
    for words, _ in steps(GUIDES[name]):
        assert "Usage:" in ebbwatch(*words, "--help")
