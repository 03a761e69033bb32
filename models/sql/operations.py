"""SQL's operators and casts on whole columns. A value that cannot be converted fails its row, if that is `live`."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from sqlglot import exp

from ebbwatch.models.errors import InputError
from ebbwatch.models.sql import values
from ebbwatch.models.sql.values import Column, Dialect, as_series, as_text, dtype_of

Rows = np.ndarray
Operators = dict[type, Callable[..., Any]]

ARITHMETIC: Operators = {
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.truediv,
    exp.Mod: np.fmod,
}
ORDERINGS: Operators = {exp.LT: operator.lt, exp.LTE: operator.le, exp.GT: operator.gt, exp.GTE: operator.ge}
EQUALITIES: Operators = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.NullSafeEQ: pl.Series.eq_missing,
    exp.NullSafeNEQ: pl.Series.ne_missing,
    exp.Is: pl.Series.eq_missing,
}


class Operations:
    def __init__(self, count: int, dialect: Dialect) -> None:
        self._dialect = dialect
        self.failed = np.zeros(count, bool)

    def numbers(self, column: Column, live: Rows) -> np.ndarray:
        numbers = values.as_numbers(column, self._dialect)
        if (bad := np.isinf(numbers)).any():
            self.failed |= bad & live
            return np.where(bad, np.nan, numbers)
        return numbers

    def _times(self, column: Column, live: Rows) -> pl.Series:
        return self._converted(column, lambda times: values.as_times(times, self._dialect), live)

    def _converted(self, column: Column, convert: Callable[[pl.Series], pl.Series], live: Rows) -> pl.Series:
        given = as_series(column)
        result = convert(given)
        if result.null_count() > given.null_count():
            self.failed |= (result.is_null() & given.is_not_null()).to_numpy() & live
        return result

    def _alike(self, columns: list[Column], live: Rows) -> list[pl.Series]:
        """Gives columns one type: text takes that of the values beside it."""
        types = [dtype_of(column) for column in columns]
        if any(dtype.is_temporal() for dtype in types):
            return [self._times(column, live) for column in columns]
        if any(dtype.is_numeric() for dtype in types):
            return [as_series(self.numbers(column, live)) for column in columns]
        if pl.Boolean in types:
            return [self._converted(column, values.as_truths, live) for column in columns]
        return [as_text(column) for column in columns]

    def _arithmetic(self, kind: type, sides: list[Column], live: Rows) -> Column:
        apply, types = ARITHMETIC[kind], [dtype_of(side) for side in sides]
        if not any(dtype.is_temporal() for dtype in types):
            with np.errstate(all="ignore"):
                left, right = (self.numbers(side, live) for side in sides)
                result = apply(left, right)
            undefined = np.isnan(result) & ~np.isnan(left + right)  # as 0 / 0 is
            return self.numbers(np.where(undefined, np.inf, result), live)
        if kind is exp.Mul:
            length, factor = sides if types[0] == pl.Duration else sides[::-1]
            return pl.select(pl.lit(length) * pl.lit(as_series(self.numbers(factor, live)))).to_series()
        if types[1] != pl.Duration and not types[1].is_temporal():  # a date and a number of days
            sides[1] = (as_series(self.numbers(sides[1], live)) * 86_400_000).cast(pl.Duration("ms"))
        terms = (side if dtype_of(side) == pl.Duration else self._times(side, live) for side in sides)
        result = pl.select(apply(*map(pl.lit, terms))).to_series()
        return result.dt.total_seconds() / 86_400 if result.dtype == pl.Duration else result

    def _compare(self, kind: type, left: Column, right: Column, live: Rows) -> pl.Series:
        first, second = self._alike([left, right], live)
        is_text = first.dtype == pl.String
        if kind in EQUALITIES:
            if is_text and len(second) == 1 and second[0] == "":  # an empty cell was read as NULL
                first = first.fill_null("")
            return EQUALITIES[kind](first, second)
        if not is_text:
            return ORDERINGS[kind](first, second)
        # Two columns of text are ordered as numbers where both hold one: '9' is less than '10'.
        numbers = (as_series(self.numbers(side, np.zeros_like(live))) for side in (left, right))
        return ORDERINGS[kind](*numbers).fill_null(ORDERINGS[kind](first, second))

    def _cast_to(self, target: exp.DataType, column: Column, live: Rows) -> Column:
        if target.is_type(*exp.DataType.TEXT_TYPES):
            return as_text(column)
        if target.is_type(*exp.DataType.INTEGER_TYPES):  # by way of text where it can, to keep all of an id's digits
            rounded = self._converted(self.numbers(column, live), lambda real: real.cast(pl.Int64, strict=False), live)
            return as_text(column).cast(pl.Int64, strict=False).fill_null(rounded)
        if target.is_type(*exp.DataType.REAL_TYPES):
            numbers = self.numbers(column, live)
            return numbers.round(int(target.expressions[1].name)) if target.expressions[1:] else numbers
        if target.is_type("boolean"):
            return self._converted(column, values.as_truths, live)
        if target.is_type("date"):
            return self._converted(column, lambda days: values.as_dates(days, self._dialect), live)
        if target.is_type("timestamp", "timestamptz", "datetime"):
            return self._times(column, live)
        raise InputError(f"a cast to {target.sql()} is not supported")
