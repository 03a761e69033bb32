"""Runs the commands that the manual shows, in one folder and on one namespace with a worker."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.docs.settings_page import PAGE, page
from tests.support.live import CHECKOUT, EBBWATCH, Live, ebbwatch

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
SHOWN_BROKER = "127.0.0.1:9092"


def commands_of(path):
    blocks = re.findall(r"^```sh\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL)
    return [words for block in blocks for line in block.splitlines() if (words := shlex.split(line, comments=True))]


@pytest.fixture(scope="module")
def shown(kafka, tmp_path_factory):
    """The files and the running namespace that the pages take for granted."""
    folder = tmp_path_factory.mktemp("manual")
    ebbwatch("simulate", "--out", folder, "--subscribers", 800, "--months", 12, "--end", "2024-12-31")
    (folder / "newer.csv").write_bytes((folder / "usage.csv").read_bytes())
    rows = (f"c{n},{20 + n * 7 % 50},{n * 13 % 90},{1000 + n % 3},note {n}" for n in range(60))
    (folder / "customers.csv").write_text("\n".join(["account,age,spend,postcode,notes", *rows]))
    files = ["--rentals", folder / "rentals.csv", "--usage", folder / "usage.csv"]
    ebbwatch("run", *files, "--no-risk", "--out", folder / "results")
    with Live(kafka.address, "manual", folder) as live:
        live.command("load", *files, "--as-of", "2024-12-31")
        live.worker("--no-retrain")
        live.caught_up()
        yield live


@pytest.mark.parametrize("path", [*filter(commands_of, PAGES)], ids=lambda path: path.name)
def test_the_commands_of_a_page_succeed(path, shown, monkeypatch):
    monkeypatch.chdir(shown.folder)
    monkeypatch.setenv("EBBWATCH_BROKER", shown.address)
    monkeypatch.setenv("EBBWATCH_NAMESPACE", shown.namespace)
    for words in commands_of(path):
        words = [word.replace(SHOWN_BROKER, shown.address) for word in words]
        if words[:2] == ["ebbwatch", "worker"]:
            assert shown.worker(*words[2:]).ready().stop() == 0
        elif words[0] == "ebbwatch" and words[1] in ("demo", "simulate") and "--broker" in words:
            apart = ["--namespace", "manual-demo"]  # another test has the default one
            subprocess.run([*EBBWATCH, *words[1:], *apart], check=True)
        elif words[0] == "ebbwatch":
            ebbwatch(*words[1:])
        elif words[:2] == ["python", "-m"]:  # the benchmarks and the long fault suite take too long
            subprocess.run([sys.executable, *words[1:], "--help"], cwd=CHECKOUT, check=True, capture_output=True)
        else:  # CI runs the scripts, and the installation
            assert words[:2] == ["pip", "install"] or (CHECKOUT / words[0]).is_file()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_links_of_a_page_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_settings_page_is_current():
    assert PAGE.read_text() == page()


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert [path.name for path in others if f"](docs/{path.name})" not in readme.read_text()] == []
