"""`models/` touches no network, file or wall clock."""

import ast
import re
from pathlib import Path

import pytest

MODELS = Path(__file__).resolve().parents[2] / "models"

FORBIDDEN_IMPORTS = {
    *("tests", "benchmarks"),
    *(
        "aiohttp",
        "aiokafka",
        "asyncio",
        "confluent_kafka",
        "faust",
        "http",
        "redis",
        "socket",
        "ssl",
        "urllib",
    ),
    *("glob", "mmap", "os", "pathlib", "pickle", "shutil", "sqlite3", "subprocess", "tempfile"),
    *("logging", "rich", "typer"),
    "time",
}
FORBIDDEN_CALLS = re.compile(r"open|print|input|.*\.(now|utcnow|today|(read|scan|sink)_(csv|parquet|ndjson))")


def impurities(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names if alias.name.split(".")[0] in FORBIDDEN_IMPORTS)
            case ast.ImportFrom(module=str(module), level=0) if module.split(".")[0] in FORBIDDEN_IMPORTS:
                yield module
            case ast.Call(func=callee) if FORBIDDEN_CALLS.fullmatch(ast.unparse(callee)):
                yield ast.unparse(callee)


def test_no_model_imports_io_or_a_clock():
    found = {str(path.relative_to(MODELS)): list(impurities(path.read_text("utf-8"))) for path in MODELS.rglob("*.py")}
    assert "calendar.py" in found
    assert {name: uses for name, uses in found.items() if uses} == {}


@pytest.mark.parametrize(
    "source",
    [
        "import os.path",
        "def f():\n from pathlib import Path",
        "import time as t",
        "date.today()",
        "open('x')",
    ],
)
def test_the_check_sees_an_impurity(source):
    assert list(impurities(source))
