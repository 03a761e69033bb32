"""Evaluates a parsed expression over a batch, node by node.

Each step takes `live`, the rows for which its value is needed. Only those can fail, so that a `CASE` or an
`AND` guards what follows it. A constant is a column of one row.
"""

import operator
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import reduce, singledispatchmethod

import numpy as np
import polars as pl
from sqlglot import exp

from ebbwatch.models.errors import InputError
from ebbwatch.models.sql import values
from ebbwatch.models.sql.decimals import decimals
from ebbwatch.models.sql.operations import ARITHMETIC, EQUALITIES, ORDERINGS, Operations, Rows
from ebbwatch.models.sql.syntax import column_name, function_name, not_of_one_record, operands, polars_function
from ebbwatch.models.sql.values import Column, Dialect, as_series, as_text, dtype_of

_OF_NUMBERS = {"ABS", "CEIL", "EXP", "FLOOR", "GREATEST", "LEAST", "LN", "LOG", "POW", "ROUND", "SIGN", "SQRT", "TRUNC"}
_OF_TIMES = {"EXTRACT", "STRFTIME", "TIMETOSTR"}
_READING_TIMES = {"STRPTIME", "STRTOTIME", "STRTODATE"}


class Evaluation(Operations):
    def __init__(self, columns: Mapping[str, Column], count: int, dialect: Dialect) -> None:
        super().__init__(count, dialect)
        self._columns = columns

    def truths(self, node: exp.Expr, live: Rows) -> pl.Series:
        return self._converted(self.value(node, live), values.as_truths, live)

    @singledispatchmethod
    def value(self, node: exp.Expr, live: Rows) -> Column:
        """The nodes without a method of their own are columns, operators, and polars' functions."""
        if (name := column_name(node)) is not None:
            return self._columns[name]
        if type(node) in ARITHMETIC:
            return self._arithmetic(type(node), [self.value(node.this, live), self.value(node.expression, live)], live)
        if type(node) in ORDERINGS or type(node) in EQUALITIES:
            result = self._compare(type(node), self.value(node.this, live), self.value(node.expression, live), live)
            return ~result if node.args.get("negate") else result
        if function_name(node) in _READING_TIMES:
            text, form = node.iter_expressions()
            return self._converted(
                self.value(text, live), lambda times: as_text(times).str.to_datetime(form.name, strict=False), live
            )
        if function_name(node) == "CONNECT_DECIMAL":
            encoded, scale = (self.value(part, live) for part in node.iter_expressions())
            return self._converted(encoded, lambda cells: decimals(cells, as_series(scale)), live)
        arguments = [self._argument(node, operand, live).alias(f"_{at}") for at, operand in enumerate(operands(node))]
        result, failed = _call(polars_function(node), values.side_by_side(arguments))
        if len(result) != len(failed):
            raise not_of_one_record(node)
        self.failed |= failed & live
        return result

    @value.register
    def _constant(self, node: exp.Literal | exp.Boolean | exp.Null, live: Rows) -> Column:
        if not node.is_number:
            return pl.Series([node.to_py()])
        is_long_id = node.is_int and int(node.name) >= values.EXACT_BELOW
        return pl.Series([node.name if is_long_id else float(node.name)])

    @value.register
    def _interval(self, node: exp.Interval, live: Rows) -> Column:
        try:
            return pl.Series([timedelta(**{node.text("unit").lower().removesuffix("s") + "s": float(node.name)})])
        except (TypeError, ValueError):
            raise InputError(f"{node.sql()} is not one number of weeks, days, hours, minutes or seconds") from None

    @value.register
    def _parentheses(self, node: exp.Paren, live: Rows) -> Column:
        return self.value(node.this, live)

    @value.register
    def _negative(self, node: exp.Neg, live: Rows) -> Column:
        return 0.0 - self.numbers(self.value(node.this, live), live)

    @value.register
    def _not(self, node: exp.Not, live: Rows) -> Column:
        return ~self.truths(node.this, live)

    @value.register
    def _and_or(self, node: exp.And | exp.Or, live: Rows) -> Column:
        left = self.truths(node.this, live)
        if isinstance(node, exp.And):
            return left & self.truths(node.expression, live & left.fill_null(True).to_numpy())
        return left | self.truths(node.expression, live & ~rows_where(left))

    @value.register
    def _in(self, node: exp.In, live: Rows) -> Column:
        if not node.expressions:
            raise InputError("IN needs a list of values in parentheses")
        column, *options = self._alike([self.value(part, live) for part in (node.this, *node.expressions)], live)
        return reduce(operator.or_, (self._compare(exp.EQ, column, option, live) for option in options))

    @value.register
    def _between(self, node: exp.Between, live: Rows) -> Column:
        column, low, high = (self.value(node.args[part], live) for part in ("this", "low", "high"))
        return self._compare(exp.GTE, column, low, live) & self._compare(exp.LTE, column, high, live)

    @value.register
    def _case(self, node: exp.Case | exp.If, live: Rows) -> Column:
        is_case = isinstance(node, exp.Case)
        subject = self.value(node.this, live) if is_case and node.this else None
        branches = []
        for branch in node.args["ifs"] if is_case else [node]:
            if subject is None:
                chosen = live & rows_where(self.truths(branch.this, live))
            else:
                chosen = live & rows_where(self._compare(exp.EQ, subject, self.value(branch.this, live), live))
            branches.append((chosen, self.value(branch.args["true"], chosen)))
            live = live & ~chosen
        default = node.args.get("default" if is_case else "false") or exp.Null()
        return _merged([*branches, (live, self.value(default, live))])

    @value.register
    def _coalesce(self, node: exp.Coalesce, live: Rows) -> Column:
        branches = []
        for part in (node.this, *node.expressions):
            column = as_series(self.value(part, live))
            branches.append((live & column.is_not_null().to_numpy(), column))
            live = live & column.is_null().to_numpy()
        return _merged(branches)

    @value.register
    def _null_if(self, node: exp.Nullif, live: Rows) -> Column:
        column = self.value(node.this, live)
        equal = live & rows_where(self._compare(exp.EQ, column, self.value(node.expression, live), live))
        return _merged([(~equal, column), (equal, pl.Series([None]))])

    @value.register
    def _item(self, node: exp.Bracket, live: Rows) -> Column:
        if not (place := node.expressions[0]).is_int or place.to_py() < 1:
            raise InputError("a list's item is chosen by a whole number from 1")
        return values.as_lists(self.value(node.this, live)).list.get(place.to_py() - 1, null_on_oob=True)

    @value.register
    def _date(self, node: exp.Date, live: Rows) -> Column:
        return self._converted(self.value(node.this, live), lambda days: values.as_dates(days, self._dialect), live)

    @value.register
    def _instant(self, node: exp.UnixToTime, live: Rows) -> Column:
        return self._times(self.value(node.this, live), live)

    @value.register
    def _cast(self, node: exp.Cast, live: Rows) -> Column:
        return self._cast_to(node.to, self.value(node.this, live), live & (not isinstance(node, exp.TryCast)))

    def _argument(self, call: exp.Expr, operand: exp.Expr, live: Rows) -> pl.Series:
        column, name = self.value(operand, live), function_name(call)
        is_first = operand.arg_key == "this" or operand.index == 0
        if name in _OF_NUMBERS:
            return as_series(self.numbers(column, live))
        if name in _OF_TIMES:
            return self._times(column, live)
        if name.startswith("ARRAY") and is_first:
            return values.as_lists(column)
        if dtype_of(column).is_numeric() and not is_first and not isinstance(call, exp.Concat | exp.DPipe):
            return as_series(column).cast(pl.Int64, strict=False)  # a position or a length
        return as_text(column)


def _call(function: pl.Expr, arguments: pl.DataFrame) -> tuple[pl.Series, Rows]:
    """Also the rows that fail. Polars fails a whole column for one bad value, so it is halved until that is alone."""
    try:
        return arguments.select(function).to_series(), np.zeros(max(arguments.height, 1), bool)
    except pl.exceptions.PolarsError:
        if arguments.height <= 1:  # this raises again if the function is at fault, not the value
            return arguments.clear(1).select(function).to_series(), np.ones(1, bool)
    half = arguments.height // 2
    (first, first_failed), (second, second_failed) = (
        _call(function, arguments[:half]),
        _call(function, arguments[half:]),
    )
    return pl.concat([first, second]), np.concatenate([first_failed, second_failed])


def rows_where(truths: pl.Series) -> Rows:
    return truths.fill_null(False).to_numpy()


def _merged(branches: Sequence[tuple[Rows, Column]]) -> pl.Series:
    """Each row's value from the branch that it took. Branches of unlike types are merged as text."""
    columns = [as_series(column) for _, column in branches]
    if len({column.dtype for column in columns} - {pl.Null}) > 1:
        columns = [as_text(column) for column in columns]
    taken = (pl.when(pl.Series(rows)).then(column) for (rows, _), column in zip(branches, columns, strict=True))
    return pl.select(pl.coalesce(taken)).to_series()
