"""One expression, checked once and then evaluated for each batch."""

from collections.abc import Mapping
from functools import cache, lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.deferred import Coded
from ebbwatch.models.sql.values import Column, Dialect, as_numbers, as_spans, dtype_of
from ebbwatch.models.sql.vocabulary import Words, combinations, vocabulary_of

_PLAIN = Dialect()


class Evaluated(NamedTuple):
    values: Column  # one for each row, or one for all of them
    failed: np.ndarray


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

    def evaluate(self, columns: Mapping[str, Column], count: int, dialect: Dialect = _PLAIN) -> Evaluated:
        return self._of_rows("value", columns, count, dialect)

    def test(
        self, columns: Mapping[str, Column], count: int, dialect: Dialect = _PLAIN
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows for which it is true, those for which it is false, and those for which it fails."""
        truths, failed = self._of_rows("truths", columns, count, dialect)
        bits = as_numbers(truths, _PLAIN)
        return (bits == 1) & ~failed, (bits == 0) & ~failed, failed

    def holds(self, columns: Mapping[str, Column], count: int) -> np.ndarray:
        """False where the expression is NULL or fails."""
        return self.test(columns, count)[0]

    def _of_rows(self, method: str, columns: Mapping[str, Column], count: int, dialect: Dialect) -> Evaluated:
        if (vocabulary := vocabulary_of([columns[name] for name in self.columns], count)) is None:
            return _evaluated(self._tree, method, columns, count, dialect)
        (values, failed), codes = _of_words(self, method, vocabulary.words, dialect), vocabulary.codes
        rows = codes if len(values) > 1 else np.zeros_like(codes)
        spread = values.take(rows) if isinstance(values, np.ndarray) else Coded(rows, as_spans(values))
        return Evaluated(spread, failed.take(codes))


@lru_cache(1024)
def _of_words(expression: Expression, method: str, words: Words, dialect: Dialect) -> Evaluated:
    """The values are floats or text."""
    columns = dict(zip(expression.columns, combinations(words), strict=True))
    values, failed = _evaluated(expression._tree, method, columns, prod(map(len, words)), dialect)
    is_real = method == "truths" or dtype_of(values).is_float()
    return Evaluated(as_numbers(values, _PLAIN) if is_real else as_spans(values), failed)


def _evaluated(tree: Any, method: str, columns: Mapping[str, Column], count: int, dialect: Dialect) -> Evaluated:
    """`method` is that of `Evaluation`."""
    from ebbwatch.models.sql.evaluation import Evaluation

    evaluation = Evaluation(columns, count, dialect)
    return Evaluated(getattr(evaluation, method)(tree, np.ones(count, bool)), evaluation.failed)


@cache
def _checked_tree(sql: str) -> Any:
    """A trial on two rows of nulls shows the faults that parsing does not, such as a bad regular expression."""
    from ebbwatch.models.sql import syntax

    try:
        tree = syntax.parse(sql)
        nulls = dict.fromkeys(syntax.column_names(tree), pl.Series([None, None], dtype=pl.String))
        _evaluated(tree, "value", nulls, 2, _PLAIN)
    except (InputError, pl.exceptions.PolarsError, ValueError) as error:
        raise InputError(f"cannot use {sql[:200]!r}: {str(error).splitlines()[0]}.") from None
    return tree
