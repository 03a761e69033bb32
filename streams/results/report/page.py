"""Renders the page. Text and tables come from the templates; `static/*.js` draws the charts."""

from datetime import date
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

FOLDER = Path(__file__).parent
STATIC = FOLDER / "static"


def chart_library() -> Path:
    """plotly.js, as the plotly package ships it. Finding it does not import the package."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def write_report(path: Path, sections: list[dict[str, Any]], notice: str = "") -> None:
    """`sections` has one entry for each service. `notice` stands under the title."""
    templates = Environment(
        loader=FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": _number, "percent": _percent, "money": _money, "counted": _counted, "month": _month}
    drawers = sorted(STATIC.glob("*.js"), key=lambda script: (script.name != "charts.js", script.name))
    page = templates.get_template("report.html.j2").render(
        sections=sections,
        notice=notice,
        style=(STATIC / "report.css").read_text("utf-8"),
        scripts=[script.read_text("utf-8") for script in (chart_library(), *drawers)],
    )
    path.write_text(page, "utf-8")


def _number(value: float | None, decimals: int = 0) -> str:
    return "–" if value is None else f"{value:,.{decimals}f}"


def _percent(share: float | None, decimals: int = 1) -> str:
    return "–" if share is None else f"{share:.{decimals}%}"


def _money(amount: float) -> str:
    return _number(amount, 2 if 0 < abs(amount) < 10 else 0)


def _counted(count: float, noun: str) -> str:
    return f"{_number(count)} {noun}{'s' * (round(count) != 1)}"


def _month(name: str) -> str:
    return f"{date.fromisoformat(f'{name}-01'):%B %Y}"
