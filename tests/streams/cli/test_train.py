import json
from datetime import date

import pytest
from typer.testing import CliRunner

from benchmarks import forecast
from benchmarks.risk import quality
from ebbwatch.models.calendar import date_of
from ebbwatch.models.errors import InputError, NotEnoughData
from ebbwatch.models.rules import Rules
from ebbwatch.streams.cli.main import app
from ebbwatch.streams.results.model_folder import read_models
from tests.support.browser import page  # noqa: F401
from tests.support.data import public_log
from tests.support.histories import CUT, operator_events
from tests.support.runs import results_of


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Enough usage for a model, and too few rentals for one."""
    folder = tmp_path_factory.mktemp("train")
    rows = (f"{who},{date_of(day)},{kind},{amount}\n" for who, day, kind, amount in operator_events())
    (folder / "usage.csv").write_text("subscriber_id,time,kind,amount\n" + "".join(rows))
    (folder / "rentals.csv").write_text("subscriber_id,time\na,2022-01-05\nb,2023-01-05\n")
    return ["--rentals", folder / "rentals.csv", "--usage", folder / "usage.csv", "--as-of", date_of(CUT)]


@pytest.fixture(scope="module")
def trained(inputs, tmp_path_factory):
    return results_of(tmp_path_factory.mktemp("model"), "train", *inputs, "--stratify")


def test_train_writes_a_model_where_it_can_and_says_why_where_it_cannot(trained):
    metrics = json.loads((trained.folder / "metrics.json").read_bytes())
    ((service, model),) = read_models(trained.folder, Rules()).items()
    assert service == "prepaid" and model.version == metrics["prepaid"]["model"]["version"]
    assert model.evaluation["training_months"][1] < model.evaluation["test_months"][0]
    assert [result["cox"]["strata"] > 1 for result in metrics["prepaid"]["study"]] == [True, True]
    assert metrics["vod"]["model"] is None and metrics["vod"]["why_no_model"] in trained.summary


def test_run_scores_the_same_with_the_trained_model_as_with_its_own(inputs, trained, tmp_path):
    stored = results_of(tmp_path / "stored", "run", *inputs, "--model", trained.folder).table("profiles.csv")
    own = results_of(tmp_path / "own", "run", *inputs).table("profiles.csv")
    assert stored["risk"].count() > 100 and stored.equals(own)
    assert "Who is flagged today" in (tmp_path / "stored" / "report.html").read_text("utf-8")


def test_the_report_draws_every_risk_chart_without_errors(trained, page):  # noqa: F811
    page.goto((trained.folder / "report.html").as_uri())
    for kind in ("cuts", "roc", "calibration", "lift", "survival", "hazard", "tree"):
        page.locator(f"#method-prepaid [data-chart={kind}] .trace").first.wait_for(state="attached")
    assert "months to threshold" in page.locator("#method-prepaid [data-chart=tree]").first.text_content()
    assert "There is no Cox model and no tree" in page.locator("#method-vod").inner_text()
    assert page.problems == [] and len(page.requests) == 1


def test_training_that_gives_no_model_leaves_the_earlier_ones(inputs, trained):
    before = {path: path.read_bytes() for path in trained.folder.iterdir()}
    done = CliRunner().invoke(app, ["train", *map(str, inputs[:2]), "--out", str(trained.folder)])
    assert isinstance(done.exception, NotEnoughData) and "for vod, a risk model needs" in str(done.exception)
    assert {path: path.read_bytes() for path in trained.folder.iterdir()} == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "holds no risk model"),
        (b"\x80\x04", "cannot read"),
        (b"[]", "not a risk model"),
        (b" " * 6_000_000, "larger"),
    ],
    ids=["absent", "binary", "other JSON", "huge"],
)
def test_a_folder_without_a_good_model_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "risk-model-vod.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_models(tmp_path, Rules())


def test_a_model_trained_under_other_rules_is_refused(trained):
    with pytest.raises(InputError, match=r"risk-model-prepaid\.json: .* max_beta = 5"):
        read_models(trained.folder, Rules(max_beta=4))


def test_early_warning_on_public_logs_matches_the_best_baselines(tmp_path):
    margins = []
    for name, option, cut, subscribers, best in [
        ("cdnow.csv", "--rentals", date(1997, 11, 30), 4_085, (0.782, 0.658)),
        ("mathoverflow.csv.gz", "--usage", date(2014, 12, 31), 1_319, (0.926, 0.945)),
    ]:
        results_of(tmp_path, "run", option, public_log(name), "--as-of", cut)
        found = quality(tmp_path / "profiles.csv", public_log(name), cut)
        assert found["subscribers"] == subscribers and abs(found["mean risk"] - found["churned"]) < 0.04
        margins += [found["AUC"] - best[0], found["AUC, active"] - best[1]]
    assert sum(margins) >= 0 and min(margins) > -0.01


def test_the_forecast_on_public_logs_matches_the_best_baselines():
    margins = []
    for name, cut, best in [
        ("cdnow.csv", date(1997, 9, 30), (0.778, 0.688)),
        ("onlineretail.csv.gz", date(2011, 6, 9), (0.758, 0.820)),
    ]:
        found = forecast.quality(forecast.read_log(public_log(name)), cut)
        assert found["flagged"] == pytest.approx(found["current"] / 10, rel=0.05) and abs(found["bias"]) < 0.2
        margins += [found["AUC"] - best[0], found["Gini"] - best[1]]
    assert sum(margins) >= 0 and min(margins) > -0.01


def test_a_stored_model_whose_thresholds_do_not_fit_the_base_says_so(trained, tmp_path):
    rows = [f"{who},{date_of(day)},{kind},{amount / 1000}" for who, day, kind, amount in operator_events()]
    (tmp_path / "small.csv").write_text("\n".join(["subscriber_id,time,kind,amount", *rows]))
    options = ["--usage", tmp_path / "small.csv", "--as-of", date_of(CUT + 1), "--model", trained.folder]
    assert "High risk: 0 flagged. That is unusually few." in results_of(tmp_path / "out", "run", *options).summary
