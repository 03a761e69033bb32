import json

import pytest

from ebbwatch.models.errors import InputError

GOOD = "7,2024-01-05,2,Drama\n"
HEADER = "subscriber_id,time,price,genres\n"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",2024-01-05,2,Drama", "subscriber_id is missing"),
        ("8,2024-01-05,two,Drama", "not a number"),
        ("8,2031-01-05,2,Drama", "in the future"),
        ("8,2024-01-05", "fewer cells"),
        ("8,2024-01-05,2,50,Drama", "more cells"),
        ("8,2024-01-05,2,50,", "more cells"),
        ('"8,2024-01-05,2,Drama', "never closed"),
        ("Total,,12,", "totals row"),
        (HEADER.strip(), "time is unreadable"),
    ],
)
def test_a_bad_row_is_kept_with_its_line_and_cause_and_harms_no_other(read, row, cause):
    result = read(f'Title\n\n{HEADER}{GOOD}7,2024-01-05,2,"Two\nlines"\n\n{row}\n{GOOD * 3}')
    [(file, line, message, original)] = result.rejects.rows()
    assert file.endswith("input1") and (line, original) == (8, row) and cause in message
    assert len(result.records) == 5 and result.reader.rejected == {message: 1}


def test_a_bad_json_line_is_a_rejected_row(read):
    good = json.dumps({"subscriber_id": 7, "time": "2024-01-05"}).encode()
    bad = [b"garbage", b'{"subscriber_id": "\xff"}', b"[1]", good[:-5]]
    result = read(b"\n".join([bad[0], *[good] * 5, b"", *bad[1:]]))
    assert list(result.causes) == [1, 8, 9, 10] and len(result.records) == 5


def test_a_bad_item_of_a_json_array_is_rejected_with_its_line(read):
    good = {"subscriber_id": "}]\\", "time": "2024-01-05"}
    result = read(json.dumps([good, 5, good, {"time": 1}, good], indent=1))
    assert result["subscriber_id"] == ["}]\\"] * 3 and list(result.causes) == [6, 11]


def test_a_file_in_which_most_rows_fail_stops_with_the_leading_cause(read):
    rows = GOOD + ",2024-01-05,2,\n" + "8,never,2,\n" * 2
    with pytest.raises(InputError, match=r"3 of 4 rows.*time is unreadable.*line 4: '8,never,2,'"):
        read(HEADER + rows)
    assert len(read(HEADER + rows + GOOD * 2).records) == 3


def test_a_rejected_row_cannot_run_as_a_formula(read):
    assert read(HEADER + GOOD + "=cmd(),,,\n").rejects["row"].to_list() == ["'=cmd(),,,"]
