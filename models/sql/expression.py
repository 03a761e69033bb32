"""One expression, checked once and then evaluated for each batch."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from ebbwatch.models.errors import InputError
from ebbwatch.models.sql.values import Column, Dialect

_PLAIN = Dialect()


class Expression:
    """Raises `InputError` if the text is no expression over one record.

    >>> rule = Expression("after.status = 'OK' AND after.cents / 100.0 > 5")
    >>> rule.columns
    ['after.status', 'after.cents']
    >>> rule.holds({"after.status": pl.Series(["OK", "OK"]), "after.cents": pl.Series(["990", "99"])}, 2).tolist()
    [True, False]
    """

    def __init__(self, sql: str) -> None:
        from ebbwatch.models.sql import syntax  # sqlglot is slow to import, and most commands have no expression

        self._tree = _checked_tree(sql)
        self.columns = syntax.column_names(self._tree)
        self.bare_column = syntax.column_name(self._tree)
        """The column's name, if the expression is nothing more."""

    def evaluate(
        self, columns: Mapping[str, Column], live: np.ndarray, dialect: Dialect = _PLAIN
    ) -> tuple[Column, np.ndarray]:
        """A value for each row, or one for all of them; and those of the `live` rows for which it fails."""
        return _evaluate(self._tree, columns, live, dialect)

    def test(
        self, columns: Mapping[str, Column], count: int, dialect: Dialect = _PLAIN
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows for which it is true, those for which it is false, and those for which it fails."""
        from ebbwatch.models.sql.evaluation import Evaluation, rows_where

        evaluation = Evaluation(columns, count, dialect)
        truths = evaluation.truths(self._tree, np.ones(count, bool))
        return rows_where(truths) & ~evaluation.failed, rows_where(~truths) & ~evaluation.failed, evaluation.failed

    def holds(self, columns: Mapping[str, Column], count: int) -> np.ndarray:
        """False where the expression is NULL or fails."""
        return self.test(columns, count)[0]


def _evaluate(
    tree: Any, columns: Mapping[str, Column], live: np.ndarray, dialect: Dialect
) -> tuple[Column, np.ndarray]:
    from ebbwatch.models.sql.evaluation import Evaluation

    evaluation = Evaluation(columns, len(live), dialect)
    return evaluation.value(tree, live), evaluation.failed


@cache
def _checked_tree(sql: str) -> Any:
    """A trial on two rows of nulls shows the faults that parsing does not, such as a bad regular expression."""
    from ebbwatch.models.sql import syntax

    try:
        tree = syntax.parse(sql)
        rows = dict.fromkeys(syntax.column_names(tree), pl.Series([None, None], dtype=pl.String))
        _evaluate(tree, rows, np.ones(2, bool), _PLAIN)
    except (InputError, pl.exceptions.PolarsError, ValueError) as error:
        raise InputError(f"cannot use {sql[:200]!r}: {str(error).splitlines()[0]}.") from None
    return tree
