import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs import read_table
from ebbwatch.streams.settings.inputs import TableOptions

EXPECTED = {"id": ["1", "2"], "zip": ["007", "12"], "plan": ["a", "b"], "spend": [1234.5, None], "n": [3, 4]}


@pytest.mark.parametrize(
    "text",
    [
        "id,zip,plan,spend,n\n1,007,a,1234.5,3\n2,12,b,,4\n",
        "Report;;;;\n\nid;zip;plan;spend;n;\n;;;EUR;times;\n1;007;a;1.234,50;3;\n\n2;12;b;n/a;4;\nTotal;;;1;7;\n",
        '[{"id": 1, "zip": "007", "plan": "a", "spend": 1234.5, "n": 3},{"id": 2, "zip": "12", "plan": "b", "n": 4}]',
    ],
)
def test_numbers_are_recognised_and_ids_stay_text(save, text):
    assert read_table(save(text), TableOptions()).to_dict(as_series=False) == EXPECTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1\n2.5\n", {"x": [1, 2.5]}),
        ("0,1\n5,6\n", {"0": [5], "1": [6]}),
        ("a b\n1 2\n3 4\n", {"a": [1, 3], "b": [2, 4]}),
        ("mean spend\n1\n2\n", {"mean spend": [1, 2]}),
        ("*,^x$\n1,2\n", {"*": [1], "^x$": [2]}),
        (",x\n0,5\n1,6\n2,7\n", {"column_1": ["0", "1", "2"], "x": [5, 6, 7]}),
    ],
)
def test_odd_headers_lose_no_row(save, text, expected):
    assert read_table(save(text), TableOptions()).to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3,oops\n5,6\n", "line 3: 'oops' in 'y' is not a number"),
        ("x,y\n1,2\n3\n5,6\n", "line 3: the row has fewer cells"),
        ("1.5,2\n3,4\n", "Add a header row"),
        ("x,y\n", "no rows"),
    ],
)
def test_a_row_that_cannot_be_read_stops_the_table(save, text, message):
    with pytest.raises(InputError, match=message):
        read_table(save(text), TableOptions())


def test_one_stray_semicolon_is_not_taken_for_the_delimiter(tmp_path):
    (path := tmp_path / "table.csv").write_text("age,plan\n31,gold&nbsp;\n45,basic\n22,gold\n")
    assert read_table(path, TableOptions()).rows() == [(31, "gold&nbsp;"), (45, "basic"), (22, "gold")]
