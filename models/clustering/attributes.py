"""Decides what each column of a table is: an id, a number, a date, a category, or of no use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ebbwatch.models.clustering.space import LARGEST_VALUE
from ebbwatch.models.errors import InputError
from ebbwatch.models.state.lrfmp import FEATURES

MAX_ATTRIBUTES = 1000
_PROFILE_KEYS = ["service", "subscriber_id"]
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|msisdn|imsi)|^unnamed: 0|^index|^)$|[a-z]I[Dd]$")
_ROW_NUMBER = re.compile(
    r"(?:row|line|record|rec|serial|seq|sequence|obs|case|s|sl|sr)(?:no|nr|num|number|index|#)"
    r"|row|rn|no|nr|#|idx|seq|obs|rownames"
)
_LONG_COUNT = 10
_ISO_DATE = r"^(\d{4}-\d\d?-\d\d?)(?:$|[T ]\d)"
_MOSTLY = 0.9
_LARGEST_EXACT = 2**53 - 1


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns."""

    id_column: str | None = None
    use: Sequence[str] = ()
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()


@dataclass(frozen=True)
class ClusterColumns:
    """`values` has the columns to cluster on, typed; `left_out` has the reason for each of the others."""

    ids: pl.DataFrame
    values: pl.DataFrame
    left_out: dict[str, str]


def attributes_of(table: pl.DataFrame, roles: Roles) -> ClusterColumns:
    """Text is a category, unless it is all ISO dates.

    >>> table = pl.DataFrame({"id": [7, 8], "age": [31, None], "calls": [1, 2]})
    >>> found = attributes_of(table, Roles())
    >>> found.ids.columns, found.values.columns, found.left_out
    (['id'], ['calls'], {'id': 'the id', 'age': 'it does not vary'})
    """
    _require_columns(table, roles)
    columns = by_name(table)
    left_out = _unwanted(columns, roles)
    if len(wanted := [name for name in columns if name not in left_out]) > MAX_ATTRIBUTES:
        raise InputError(f"{len(wanted):,} columns are over the limit of {MAX_ATTRIBUTES:,}. Choose with --use.")
    ids = [name for name, reason in left_out.items() if reason == "the id"]
    values = {}
    for name in wanted:
        column = _typed(name, columns[name], roles)
        if column.drop_nulls().n_unique() < 2:
            left_out[name] = "it does not vary"
        elif _names_rows(column) and name not in (*roles.use, *roles.categorical):
            left_out[name] = "nearly every row has its own text"
            ids = ids or [name]
        else:
            values[name] = column
    if not values and "it does not vary" not in left_out.values():
        raise InputError("no column is left to cluster on. Name some with --use.")
    return ClusterColumns(
        pl.DataFrame({name: _text(name, columns[name]) for name in ids}), pl.DataFrame(values), left_out
    )


def by_name(table: pl.DataFrame) -> dict[str, pl.Series]:
    """The columns with their names taken off, since polars reads a name such as `^a$` as a pattern."""
    return {column.name: column.alias("") for column in table}


def _require_columns(table: pl.DataFrame, roles: Roles) -> None:
    if table.is_empty():
        raise InputError("the table has no rows")
    for name in (roles.id_column, *roles.use, *roles.exclude, *roles.categorical):
        if name is not None and name not in table.columns:
            raise InputError(f"there is no column {name!r}. The columns are {str(table.columns[:40])[1:-1]}.")


def _unwanted(columns: dict[str, pl.Series], roles: Roles) -> dict[str, str]:
    """Later reasons take the place of earlier ones."""
    names = list(columns)
    is_profiles = {*_PROFILE_KEYS, *FEATURES} <= {*names}
    reasons = {}
    if roles.use:
        reasons = {name: "not named by --use" for name in names if name not in roles.use}
    elif is_profiles:
        reasons = {name: "profiles are clustered on LRFMP" for name in names if name not in FEATURES}
    guessed = _PROFILE_KEYS if is_profiles else [name for name in names if _is_id(name, columns[name])]
    reasons |= {
        name: "the id" if roles.id_column is None else "it looks like an id"
        for name in guessed
        if name not in (*roles.use, *roles.categorical)
    }
    reasons |= {
        name: "it numbers the rows"
        for name in names
        if name not in (*reasons, *roles.use, *roles.categorical)
        and _numbers_rows(name, columns[name], name == names[0] and len(names) - len(reasons) > 1)
    }
    reasons |= dict.fromkeys(roles.exclude, "named by --exclude")
    return reasons if roles.id_column is None else reasons | {roles.id_column: "the id"}


def _is_id(name: str, column: pl.Series) -> bool:
    return bool(_ID_NAME.search(name)) and 2 * column.n_unique() > len(column)


def _numbers_rows(name: str, column: pl.Series, is_first: bool) -> bool:
    """Under a name that says so, distinct whole numbers do. So does a long first column that counts from 1."""
    if not column.dtype.is_numeric() or column.has_nulls():
        return False
    if _ROW_NUMBER.fullmatch(re.sub(r"[^a-z#]", "", name.lower())):
        return column.is_unique().all() and (column == column.round()).all()
    counts_up = column[0] == 1 and (column.diff().drop_nulls() == 1).all()
    return is_first and len(name) > 1 and len(column) >= _LONG_COUNT and counts_up


def _names_rows(column: pl.Series) -> bool:
    return column.dtype == pl.String and len(column) > 2 and column.n_unique() > _MOSTLY * len(column)


def _typed(name: str, column: pl.Series, roles: Roles) -> pl.Series:
    """A column such as `region_id` holds codes, whose order means nothing."""
    if name in roles.categorical or _ID_NAME.search(name):
        return _text(name, column)
    if column.dtype.is_numeric():
        _require_within(name, column, LARGEST_VALUE, "is too large to cluster on. Correct the cell, or --exclude it.")
        return column.cast(pl.Float64).fill_nan(None)
    text = _text(name, column)
    dates = text.str.extract(_ISO_DATE).str.to_date("%Y-%m-%d", strict=False)
    return dates if dates.count() == text.count() else text


def _text(name: str, column: pl.Series) -> pl.Series:
    """Ids and codes that were read as numbers get their digits back."""
    if column.dtype.is_float() and (column == column.round()).all():
        _require_within(name, column, _LARGEST_EXACT, "has lost digits as a number. End the column's name with _id.")
        column = column.cast(pl.Int64)
    return column.cast(pl.String).replace("", None)


def _require_within(name: str, column: pl.Series, limit: float, complaint: str) -> None:
    if len(rows := (column.fill_nan(None).abs() > limit).arg_true()):
        raise InputError(f"row {rows[0] + 1}, column {name!r}: {column[rows[0]]:g} {complaint}")
