"""SQL expressions over one record's columns, evaluated for a whole batch at a time.

sqlglot parses them and polars computes them. In between, text is converted by how it is used, since the
columns of a CSV file or a JSON record have no declared types.
"""

from ebbwatch.models.sql.expression import Expression
from ebbwatch.models.sql.values import Column, Dialect

__all__ = ["Column", "Dialect", "Expression"]
