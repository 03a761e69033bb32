"""Parses an expression, and refuses whatever could depend on more than one record."""

from functools import cache

import polars as pl
import sqlglot
from sqlglot import exp

from ebbwatch.models.errors import InputError

MAX_CHARACTERS = 20_000
MAX_DEPTH = 100
_DIALECT = "postgres"
_NOT_OF_ONE_RECORD = (exp.Query, exp.Window, exp.AggFunc, exp.UDTF, exp.Star, exp.Columns, exp.Rand)


def parse(sql: str) -> exp.Expr:
    if len(sql) > MAX_CHARACTERS:
        raise InputError(f"it is longer than {MAX_CHARACTERS:,} characters")
    try:
        tree = sqlglot.parse_one(sql, read=_DIALECT, into=exp.Condition)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        near = [found["highlight"] for found in getattr(error, "errors", []) if found["highlight"]]
        raise InputError(
            f"it is not a SQL expression{f', from {near[0]!r} on' if near else ''}. "
            """Text goes in 'single quotes', and a column with an unusual name in "double quotes\""""
        ) from None
    for node in tree.walk():
        if node.depth > MAX_DEPTH:
            raise InputError(f"it is nested more than {MAX_DEPTH} deep")
        if isinstance(node, _NOT_OF_ONE_RECORD):
            raise not_of_one_record(node)
    return tree


def column_name(node: exp.Expr) -> str | None:
    """The dotted name, if the node is a column or a nested field."""
    if isinstance(node, exp.Dot) and (parent := column_name(node.this)):
        return f"{parent}.{node.name}"
    return ".".join(part.name for part in node.parts) if isinstance(node, exp.Column) else None


def column_names(tree: exp.Expr) -> list[str]:
    nodes = tree.dfs(prune=lambda node: column_name(node) is not None)
    return list(dict.fromkeys(filter(None, map(column_name, nodes))))


def function_name(node: exp.Expr) -> str:
    return node.name.upper() if isinstance(node, exp.Anonymous) else node.key.upper()


def operands(node: exp.Expr) -> list[exp.Expr]:
    """A function's arguments, without the constants that stay in its text."""
    return [child for child in node.iter_expressions() if not isinstance(child, exp.Literal | exp.Var)]


@cache
def polars_function(node: exp.Expr) -> pl.Expr:
    """The function as polars' SQL has it, over columns named `_0`, `_1` and so on in place of its operands."""
    call = node.copy()
    for number, operand in enumerate(operands(call)):
        operand.replace(exp.column(f"_{number}"))
    if not any(node.iter_expressions()):  # a function without arguments reads the clock, or the like
        raise not_of_one_record(node)
    try:
        return pl.sql_expr(call.sql(_DIALECT))
    except pl.exceptions.PolarsError:
        raise InputError(f"{node.sql(_DIALECT)} is not supported") from None


def not_of_one_record(node: exp.Expr) -> InputError:
    return InputError(f"{node.sql(_DIALECT)} does not depend on the record alone")
