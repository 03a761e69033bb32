import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.mapping import SourceMapping
from ebbwatch.streams.settings import load_settings


def test_a_row_is_kept_skipped_or_failed():
    sets = {"kind": "'recharge'", "amount": "cents / 100.0", "event_id": "id + 1"}
    mapping = SourceMapping("prepaid", "code = 0", sets, "top-ups")
    columns = {
        "code": ["0", "5", "?", "0", "", "0"],
        "cents": ["250", "n/a", "1", "n/a", "1", "1"],
        "id": ["6", "1", "1", "1", "1", "9007199254740993"],
    }
    cells, skipped, failed = mapping.apply({name: Text.of(values) for name, values in columns.items()}, 6)
    assert (skipped.nonzero()[0].tolist(), failed.nonzero()[0].tolist()) == ([1, 4], [2, 3, 5])
    assert (cells["kind"].to_list(), cells["amount"][0], cells["event_id"][0]) == (["recharge"] * 6, 2.5, b"7")


@pytest.mark.parametrize(
    ("where", "sets", "message"),
    [
        ("status = ", {}, "top-ups, where: cannot use 'status = '"),
        (None, {"amount": "SUM(cents)"}, "top-ups, amount: .*SUM"),
        (None, {"amout": "cents"}, "no field amout"),
        ("staus = 'OK'", {}, "no column 'staus'. Did you mean 'Status'"),
        (None, {"kind": "recharge"}, "no column 'recharge'.*single quotes"),
    ],
)
def test_a_fault_is_refused_by_name(where, sets, message):
    with pytest.raises(InputError, match=message):
        SourceMapping("prepaid", where, sets, "top-ups").resolve(["Status", "cents"])


def test_a_source_is_read_from_the_settings_file(tmp_path):
    path = tmp_path / "ebbwatch.toml"
    block = '[[source]]\nname = "crm"\nservice = "accounts"\ntopic = "crm"\n'
    path.write_text(block + '[source.set]\nattributes.region = "area"\ntime = 20240101\n')
    assert load_settings(path, {}).source[0].set == {"attributes.region": "area", "time": "20240101"}
    for text, message in [(block * 2, "two sources are named crm"), (block + 'files = "a"', "either a topic or files")]:
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            load_settings(path, {})
