"""Writes how a file was read as the settings that read it so."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ebbwatch.models.events.check import kind_words
from ebbwatch.models.events.kinds import Kind
from ebbwatch.streams.codecs.changes import ADDED_KEYS
from ebbwatch.streams.inputs.layout import PARTS, Layout
from ebbwatch.streams.inputs.questions.question import sql_column, sql_one_of
from ebbwatch.streams.settings.files import FileOptions
from ebbwatch.streams.settings.inputs import InputOptions

_OF_ALL_SOURCES = {"ids", "kind", "files"}


def source_blocks(name: str, origin: dict[str, str], layouts: list[Layout], options: InputOptions) -> str:
    """TOML. `origin` is the source's `files` or its `topic`. Files that are read in several ways get a source each."""
    alike = defaultdict(list)
    for layout in layouts:
        alike[layout.note()].append(layout)
    tables = [("", options.model_dump(include=_OF_ALL_SOURCES, exclude_unset=True))]
    for number, group in enumerate(alike.values(), 1):
        own = {"name": f"{name}-{number}", "files": [str(layout.path) for layout in group]} if len(alike) > 1 else {}
        layout = group[0]
        wheres = [where for where in options.where if f"--where {where}" in layout.table.applied]
        source: dict[str, object] = {"name": name, "service": layout.service, **origin, **own}
        source["where"] = " AND ".join(f"({where})" if wheres[1:] else where for where in wheres)
        source |= options.model_dump(include={*FileOptions.model_fields}, exclude_unset=True)
        source["ignore"] = sorted(layout.ignored)
        tables += [("[[source]]\n", source), ("[source.set]\n", _expressions(layout, options, "topic" in origin))]
    return "\n\n".join(title + "\n".join(_lines(table)) for title, table in tables if any(_lines(table)))


def _lines(table: Mapping[str, object]) -> Iterator[str]:
    for key, value in table.items():
        if value not in (None, "", []):
            is_literal = isinstance(value, str) and '"' in value and "'" not in value and value.isprintable()
            key = key if re.fullmatch(r"[\w.]+", key, re.ASCII) else json.dumps(key, ensure_ascii=False)
            yield f"{key} = '{value}'" if is_literal else f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _expressions(layout: Layout, options: InputOptions, on_topic: bool) -> dict[str, str]:
    """A file's reader joins some columns by itself. A topic's must be told how."""
    sql = {field: sql_column(header) for field, header in layout.columns.items() if layout.has(field)}
    if layout.table.has_changes:
        sql = {field: column for field, column in sql.items() if not (field in ADDED_KEYS and column == field)}
    sql |= {field: "NULL" for field in sorted(layout.given) if field not in sql and not layout.monthly}
    for field, _, expression in (pair.partition("=") for pair in options.set):
        if f"--set {field.strip()}={expression.strip()}" in layout.table.applied:
            sql[field.strip()] = expression.strip()
    if layout.monthly:
        month = {"month": sql.pop("time"), **({"year": sql.pop("time_rest")} if "time_rest" in sql else {})}
        return sql | month
    if "time_rest" in sql:
        sql["time"] = f"{sql['time']} || ' ' || {sql['time_rest']}"
    if "units" in sql:
        sql["price"] = f"{sql['price']} * COALESCE({sql['units']}, 1)"
    if "more_bytes" in sql:
        sql["bytes"] = f"COALESCE({sql['bytes']}, 0) + COALESCE({sql['more_bytes']}, 0)"
    if top_ups := sql.pop("recharge_amount", None):
        sql["amount"] = f"COALESCE(NULLIF({top_ups}, 0), {sql['amount']})" if "amount" in sql else top_ups
    if layout.recharges:
        sql["kind"] = "'recharge'"
    if on_topic and (measures := [sql[part] for part in ("bytes", "duration") if part in sql]):
        sql["quantity"] = _quantity(measures, layout, options)
    return {field: expression for field, expression in sql.items() if field not in PARTS}


def _quantity(measures: list[str], layout: Layout, options: InputOptions) -> str:
    """A measure of 0 says nothing of an SMS, nor a duration of 0 of data."""
    measure = f"COALESCE(NULLIF({measures[0]}, 0), {measures[1]})" if measures[1:] else measures[0]
    if not layout.has("kind") or (header := layout.columns["kind"]) in layout.table.computed:
        return measure
    unmeasured = (Kind.SMS,) if layout.has("bytes") else (Kind.SMS, Kind.DATA)
    words = [word for word, kind in kind_words(options.kind).items() if kind in unmeasured]
    column = sql_column(header)
    return f"CASE WHEN {sql_one_of(header, words).replace(column, f'LOWER({column})', 1)} THEN 1 ELSE {measure} END"
