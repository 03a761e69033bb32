import sys

import pytest

from ebbwatch.streams.cli.main import COMMANDS, main


@pytest.fixture
def ebbwatch(tmp_path, monkeypatch, capsys):
    """Returns the exit status, and what was printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ebbwatch", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("command", [*COMMANDS, "triggers do-not-contact add"])
def test_every_command_has_help(ebbwatch, command):
    status, printed = ebbwatch(*command.split(), "--help")
    assert status == 0 and "Usage" in printed


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ("alpah = 3", "alpah: no such setting"),
        ("_env_file = 3", "_env_file: no such setting"),
        (r'"\u001b[2J\n" = 1', r"\x1b[2J\n: no such setting"),
        ("alpha = " + "[" * 5000, "cannot read the settings"),
    ],
    ids=["a slip", "a keyword of the settings library", "control characters", "deep nesting"],
)
def test_a_bad_settings_file_is_refused_in_one_plain_line(ebbwatch, tmp_path, toml, complaint):
    (tmp_path / "ebbwatch.toml").write_text(toml)
    status, printed = ebbwatch("run", "--out", "out")
    assert status == 2 and complaint in printed and printed.removesuffix("\n").isprintable()


@pytest.mark.parametrize("command", ["forget", "profile"])
@pytest.mark.parametrize("given", ["", "\udcff", "x" * 5000], ids=["empty", "not UTF-8", "too long"])
def test_what_cannot_be_an_id_is_refused_before_any_broker_is_asked(ebbwatch, command, given):
    status, printed = ebbwatch(command, given)
    assert status == 2 and "is no subscriber id" in printed
