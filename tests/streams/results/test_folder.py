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


def test_a_command_that_ends_leaves_the_scratch_files_of_one_that_goes_on(out):
    with results_folder(out, NAMES) as slow:
        (slow / "a.csv").write_text("slow")
        with results_folder(out, NAMES) as quick:
            (quick / "b.csv").write_text("quick")
    assert contents(out) == {"a.csv": "slow", "notes.txt": "old"}


def test_the_scratch_files_of_a_killed_command_are_removed(out):
    (out / ".ebbwatch-unfinished-killed" / "new").mkdir(parents=True)
    with results_folder(out, NAMES):
        pass
    assert contents(out) == {"notes.txt": "old"}
