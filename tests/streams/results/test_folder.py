import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.streams.results.folder import results_folder

NAMES = ("a.csv", "b.csv")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture
def out(tmp_path):
    for name in (*NAMES, "notes.txt"):
        (tmp_path / name).write_text("old")
    return tmp_path


def test_success_replaces_results_removes_stale_ones_and_keeps_other_files(out):
    with results_folder(out, NAMES) as staging:
        (staging / "a.csv").write_text("new")
    assert contents(out) == {"a.csv": "new", "notes.txt": "old"}


def test_failure_leaves_earlier_results_whole(out):
    before = contents(out)
    with pytest.raises(KeyboardInterrupt), results_folder(out, NAMES) as staging:
        (staging / "a.csv").write_text("new")
        raise KeyboardInterrupt
    assert contents(out) == before


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(ValueError), results_folder(tmp_path / "out", NAMES):
        raise ValueError
    assert not (tmp_path / "out").exists()


def test_a_file_given_as_the_folder_is_refused(out):
    with pytest.raises(InputError, match="it is a file"), results_folder(out / "a.csv", NAMES):
        pass
