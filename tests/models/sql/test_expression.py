import numpy as np
import polars as pl
import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.text import Text
from ebbwatch.models.sql import Dialect, Expression
from ebbwatch.models.sql.values import as_series, as_text

FAILS = "fails"
ROWS = {
    "n": ["7", "10", "", "x"],
    "m": ["10", "9", "1", "1"],
    "word": ["Voice", "sms", "", "007"],
    "a.b.c.d.e": ["1", "2", "3", "4"],
    "Unit Price": ["1.5", "2", "0", ""],
    "flag": ["true", "0", "", "maybe"],
    "at": ["2024-03-31T22:30:00Z", "2024-01-05", "", "soon"],
    "day": ["31/03/2024", "05/01/2024", "", "32/01/2024"],
    "days": ["19727", "19758", "", "x"],
    "tags": ["a|b", "c", "", "b"],
    "long": ["8990011234567890123", "8990011234567890124", "", "1"],
}


def results(sql, columns=None):
    columns = columns or {name: Text.of(cells) for name, cells in ROWS.items()}
    column, failed = Expression(sql).evaluate(columns, 4, Dialect("Europe/Istanbul"))
    cells = as_text(column).to_list()
    return [FAILS if bad else cell for cell, bad in zip(cells * (4 // len(cells)), failed, strict=True)]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("'recharge'", ["recharge"] * 4),
        ("word", ["Voice", "sms", None, "007"]),
        ("a.b.c.d.e * 2", ["2", "4", "6", "8"]),
        ("n / 100.0", ["0.07", "0.1", None, FAILS]),
        ("n + m", ["17", "19", None, FAILS]),
        ('m / "Unit Price"', [str(10 / 1.5), "4.5", FAILS, None]),
        ("-n % 4", ["-3", "-2", None, FAILS]),
        ("n < m", ["true", "false", None, "false"]),
        ("n > 8", ["false", "true", None, FAILS]),
        ("m > 1 AND n > 8", ["false", "true", "false", "false"]),
        ("m = 1 OR n > 8", ["false", "true", "true", "true"]),
        ("n IN (7, 8)", ["true", "false", None, FAILS]),
        ("word NOT IN ('sms', '7')", ["true", "false", None, "true"]),
        ("m BETWEEN 2 AND 9", ["false", "true", "false", "false"]),
        ("word = ''", ["false", "false", "true", "false"]),
        ("word IS NOT NULL", ["true", "true", "false", "true"]),
        ("word IS DISTINCT FROM 'sms'", ["true", "false", "true", "true"]),
        ("NOT flag", ["false", "true", None, FAILS]),
        ("flag IS NOT TRUE", ["false", "true", "true", FAILS]),
        ("flag = false", ["false", "true", None, FAILS]),
        ("CASE WHEN n ~ '^\\d+$' THEN CAST(n AS INT) * 2 ELSE 0 END", ["14", "20", "0", "0"]),
        ("CASE LOWER(word) WHEN 'voice' THEN 'call' ELSE word END", ["call", "sms", None, "007"]),
        ("IF(m > 1, 1, word)", ["1", "1", None, "007"]),
        ("COALESCE(word, 0)", ["Voice", "sms", "0", "007"]),
        ("COALESCE(n * 1, 0)", ["7", "10", "0", FAILS]),
        ("NULLIF(word, 'sms')", ["Voice", None, None, "007"]),
        ("TRY_CAST(n AS DOUBLE)", ["7", "10", None, None]),
        ("CAST(m / 3 AS DECIMAL(10, 2))", ["3.33", "3", "0.33", "0.33"]),
        ("CAST(long AS BIGINT)", [*ROWS["long"][:2], None, "1"]),
        ("long = 8990011234567890123", ["true", "false", None, "false"]),
        ("word || '-' || m * 1", ["Voice-10", "sms-9", None, "007-1"]),
        ("CONCAT(word, m)", ["Voice10", "sms9", "1", "0071"]),
        ("SUBSTR(word, LENGTH(word) - 1)", ["ce", "ms", None, "07"]),
        ("RIGHT(word, 1 + 1) || LOWER('X')", ["cex", "msx", None, "07x"]),
        ("CONNECT_DECIMAL(CASE WHEN m > 1 THEN 'BBo=' ELSE word END, 2)", ["10.50", "10.50", None, FAILS]),
        ("SPLIT_PART(day, '/', 2)", ["03", "01", None, "01"]),
        ("REPLACE(LTRIM(word, '0'), 's', 'z')", ["Voice", "zmz", None, "7"]),
        ("REGEXP_REPLACE(day, '\\D', '', 'g')", ["31032024", "05012024", None, "32012024"]),
        ("word NOT LIKE 's%'", ["true", "false", None, "true"]),
        ("word ILIKE 'v%'", ["true", "false", None, "false"]),
        ("ROUND(ABS(m) / 3, 1)", ["3.3", "3", "0.3", "0.3"]),
        ("GREATEST(m, 9.5)", ["10", "9.5", "9.5", "9.5"]),
        ("tags[2]", ["b", None, None, None]),
        ("ARRAY_CONTAINS(tags, 'b')", ["true", "false", "false", "true"]),
        ("STRING_TO_ARRAY(day, '/')", ["31|03|2024", "05|01|2024", None, "32|01|2024"]),
        ("CAST(at AS DATE)", ["2024-04-01", "2024-01-05", None, FAILS]),
        ("at >= DATE '2024-04-01'", ["true", "false", None, FAILS]),
        ("DATE(at) - DATE '2024-01-01'", ["91", "4", None, FAILS]),
        ("EXTRACT(MONTH FROM at)", ["4", "1", None, FAILS]),
        ("DATE(days)", ["2024-01-05", "2024-02-05", None, FAILS]),
        ("DATE(DATE '1970-01-01' + days)", ["2024-01-05", "2024-02-05", None, FAILS]),
        ("DATE(DATE '1970-01-01' + days * INTERVAL '1 day')", ["2024-01-05", "2024-02-05", None, FAILS]),
        ("DATE(STRPTIME(day, '%d/%m/%Y'))", ["2024-03-31", "2024-01-05", None, FAILS]),
        ("DATE(TO_DATE(day, 'DD/MM/YYYY'))", ["2024-03-31", "2024-01-05", None, FAILS]),
        ("LPAD(m, 2, '0')", ["10", "09", "01", "01"]),
    ],
)
def test_text_is_converted_by_its_use_and_a_failure_stays_in_its_row(sql, expected):
    assert results(sql) == expected
    assert results(sql, {name: as_series(Text.of(cells)) for name, cells in ROWS.items()}) == expected  # row by row


def test_typed_columns_give_what_their_text_gives():
    typed = {"n": pl.Series([7, 10, None, 0]), "m": np.array([10, 9, 1, np.nan]), "flag": pl.Series([True] * 4)}
    spelled = {name: Text.of(as_text(column).to_list()) for name, column in typed.items()}
    for sql in ("n / m", "n = '7'", "n || m", "n < m AND flag", "flag = 'true'", "COALESCE(n, m)"):
        assert results(sql, typed) == results(sql, spelled), sql


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("", "not a SQL expression"),
        ("a +", "not a SQL expression"),
        ("Unit Price", "double quotes"),
        ("a; b", "cannot use"),
        ("lowr(a)", "LOWR"),
        ("a ~ '('", "regex"),
        ("read_csv('rentals.csv')", "not supported"),
        ("a IN (SELECT 1 FROM read_csv('rentals.csv'))", "record alone"),
        ("a - AVG(a)", "record alone"),
        ("STDEV(a)", "cannot use"),
        ("LAG(a) OVER ()", "record alone"),
        ("UNNEST(a)", "cannot use"),
        ("COLUMNS('a')", "cannot use"),
        ("a < NOW()", "record alone"),
        ("CURRENT_DATE", "record alone"),
        ("RANDOM() < 0.5", "record alone"),
        ("RANDOM(1)", "cannot use"),
        ("(" * 3000 + "a" + ")" * 3000, "cannot use"),
        ("a" + "+1" * 500, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_expression_over_one_record_is_refused(sql, cause):
    with pytest.raises(InputError, match=cause):
        Expression(sql)
