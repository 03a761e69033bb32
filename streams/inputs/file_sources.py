"""From a command's options and sources to the layout of each of its files."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.amounts import amount_columns, price_columns, quantity_columns
from ebbwatch.streams.inputs.columns import FIELDS_IN_FILES, ColumnFinder, headers_like
from ebbwatch.streams.inputs.forms.opening import STANDARD_INPUT, EmptyFile, open_table
from ebbwatch.streams.inputs.forms.partitions import with_partitions
from ebbwatch.streams.inputs.forms.table import Table
from ebbwatch.streams.inputs.headers import TOTALS
from ebbwatch.streams.inputs.layout import ACCOUNTS, Layout
from ebbwatch.streams.inputs.mapped_table import MappedTable
from ebbwatch.streams.inputs.mapping import ATTRIBUTE, SOURCE_FIELDS, SourceMapping
from ebbwatch.streams.inputs.names import Names
from ebbwatch.streams.inputs.paths import files_in, identity
from ebbwatch.streams.inputs.spelling.cells import listed
from ebbwatch.streams.settings.files import FileOptions
from ebbwatch.streams.settings.inputs import Input, InputOptions

Resolved = tuple[SourceMapping, dict[str, str]]


@dataclass(frozen=True)
class SourceFile:
    """One file, and how its source reads it."""

    path: Input
    service: str
    options: InputOptions  # with those of its source in place
    mapping: SourceMapping | None  # of its source
    recharges: bool = False


class FileSources:
    """A source's mapping is for all of its files. `--where` and `--set` are for each file that has their columns."""

    def __init__(self, options: InputOptions, timezone: str, scratch: Path) -> None:
        self._options, self._timezone = options, timezone
        self._given = {service: list(_given_mappings(options, service)) for service in FIELDS_IN_FILES}
        files = _files_of(options)
        if len({file.service for file in files if file.path == STANDARD_INPUT}) > 1:
            raise InputError("standard input can hold rentals, usage or accounts, but only one of them.")
        mappings = {*(file.mapping for file in files), *(each for group in self._given.values() for each in group)}
        self.names = Names(options, [name for each in filter(None, mappings) for name in _columns_of(each)])
        self.tables = list(self._opened(files, scratch))

    def _opened(self, files: list[SourceFile], scratch: Path) -> Iterator[tuple[SourceFile, Table]]:
        """An empty file in a folder is passed over, since Spark leaves such parts."""
        opened = set()
        for file in files:
            try:
                table = open_table(file.path, file.options, self.names.score, scratch)
            except EmptyFile:
                of_service = [other.path for other in files if other.service == file.service]
                if file.path in self._options.inputs or (file.service not in opened and file.path == of_service[-1]):
                    raise
            else:
                opened.add(file.service)
                yield file, with_partitions(table, file.path) if isinstance(file.path, Path) else table

    def layouts(self) -> list[tuple[SourceFile, Layout]]:
        mappings = [self._mappings_of(file, table) for file, table in self.tables]
        self._require_used({mapping.label for group in mappings for mapping, _ in group})
        return [
            (file, self._layout(file, MappedTable(table, group, self._timezone, file.options.decimal)))
            for (file, table), group in zip(self.tables, mappings, strict=True)
        ]

    def _mappings_of(self, file: SourceFile, table: Table) -> list[Resolved]:
        found = []
        if own := file.mapping:
            # A JSON file lacks the keys that are null in all of its records.
            kin = [other for each, other in self.tables if each.mapping is own and table.open_ended] or [table]
            found.append((own, own.resolve({h: None for other in kin for h in other.found(_columns_of(own))})))
        for mapping in self._given[file.service]:
            headers = table.found(_columns_of(mapping))
            if {name.casefold() for name in _columns_of(mapping)} <= {header.casefold() for header in headers}:
                found.append((mapping, mapping.resolve(headers)))
        return found

    def _require_used(self, used: set[str]) -> None:
        """An option that fits no file is a slip, even where the files could be read without it."""
        tables = [table for _, table in self.tables]
        services = dict.fromkeys(file.service for file, _ in self.tables)
        for service in (*services, *FIELDS_IN_FILES) if tables else ():
            for mapping in (each for each in self._given[service] if each.label not in used):
                mapping.resolve(next((table.headers for file, table in self.tables if file.service == service), []))
                raise InputError(f"{mapping.label}: that is a field of {service}, and no such file is given.")
        fields = {field for service in services for field in FIELDS_IN_FILES[service]}
        named = [(f"--column {field}={h}", h) for field in fields for h in self.names.given.get(field, []) if h]
        ignored = {header for file, _ in self.tables for header in file.options.ignore}
        for option, header in (*named, *((f"--ignore {header}", header) for header in ignored)):
            if not any(headers_like(table, [header]) for table in tables):
                raise InputError(
                    f"{tables[0].name}: {option} names no column. Headers found: {listed(tables[0].headers)}."
                )

    def _layout(self, file: SourceFile, table: MappedTable) -> Layout:
        ignored = frozenset(header for name in file.options.ignore for header in headers_like(table, [name]))
        finder = ColumnFinder(table, FIELDS_IN_FILES[file.service], self.names, table.fields, ignored)
        columns = {"subscriber_id": finder.required("subscriber_id")}
        path = file.path if isinstance(file.path, Path) else None
        layout = Layout(table, path, file.service, columns, frozenset(finder.given), ignored)
        if file.service == ACCOUNTS:
            columns |= finder.time()
            return _with_attributes(_completed(layout, finder))
        if file.service is Service.VOD:
            columns |= finder.time() | price_columns(finder)
            return _completed(layout, finder, "price")
        if totals := finder.totals():
            return replace(layout, columns=columns | finder.month() | totals, monthly=True)
        columns |= finder.time() | amount_columns(finder)
        if not file.recharges:
            columns |= quantity_columns(finder) | finder.optional("kind") | finder.optional("direction")
        layout = _completed(layout, finder, "amount", "quantity", "kind", "direction")
        usage = ("amount", "quantity", "duration", "bytes", "kind")
        only_top_ups = layout.has("recharge_amount") and all(map(layout.lacks, usage))
        return replace(layout, recharges=file.recharges or only_top_ups)


def _completed(layout: Layout, finder: ColumnFinder, *done: str) -> Layout:
    """With the columns of the service's other fields."""
    for field in FIELDS_IN_FILES[layout.service]:
        if field not in (*layout.columns, *done, *TOTALS, "month", "year"):
            layout.columns.update(finder.optional(field))
    return layout


def _with_attributes(layout: Layout) -> Layout:
    """They are those that the source sets, or else all the columns that are left. JSON may hold an object of them."""
    table, unread = layout.table, layout.unread
    attributes = {field: header for field, header in table.fields.items() if field.startswith(ATTRIBUTE)}
    columns = dict(layout.columns)
    if table.open_ended:
        whole = columns["attributes"] = table.fields.get("attributes", "attributes")
        unread = [header for header in unread if not f"{header}.".startswith(f"{whole}.")]
    others = {ATTRIBUTE + header.removeprefix(ATTRIBUTE): header for header in unread}
    return replace(layout, columns=columns | (attributes or others))


def _files_of(options: InputOptions) -> list[SourceFile]:
    """A file that a source names is read by that source alone. One under `--recharges` is read as top-ups alone."""
    files = []
    for source in options.source:
        if source.files:
            service: str = ACCOUNTS if source.service == ACCOUNTS else Service(source.service)
            own = {name: getattr(source, name) for name in source.model_fields_set & FileOptions.model_fields.keys()}
            its_options = options.model_copy(update=own | {"ignore": [*options.ignore, *source.ignore]})
            mapping = _mapping(service, source.where, source.set, f"source {source.name}")
            files += [SourceFile(path, service, its_options, mapping) for path in files_in([*source.files])]
    usage = [*options.usage, *options.recharges]
    for service, paths in {Service.VOD: options.rentals, Service.PREPAID: usage, ACCOUNTS: options.accounts}.items():
        in_sources = {identity(file.path) for file in files if file.service == service}
        files += [
            SourceFile(path, service, options, None) for path in files_in(paths) if identity(path) not in in_sources
        ]
    top_ups = {*map(identity, files_in(options.recharges))}
    files.sort(key=lambda file: list(FIELDS_IN_FILES).index(file.service))
    return [replace(file, recharges=bool(top_ups) and identity(file.path) in top_ups) for file in files]


def _given_mappings(options: InputOptions, service: str) -> Iterator[SourceMapping]:
    """A `--where` is for the events, if there are any: a `status` means something else in a file of accounts."""
    has_events = len(options.inputs) > len(options.accounts)
    for where in [] if service == ACCOUNTS and has_events else options.where:
        yield _mapping(service, where, {}, f"--where {where}")
    for pair in options.set:
        field, sql = (part.strip() for part in pair.split("=", 1))
        owners = (
            [ACCOUNTS] if field.startswith(ATTRIBUTE) else [s for s, its in FIELDS_IN_FILES.items() if field in its]
        )
        if service in owners or not owners:
            yield _mapping(service, None, {field: sql}, f"--set {field}={sql}")


def _mapping(service: str, where: str | None, sets: dict[str, str], label: str) -> SourceMapping:
    more = [field for field in FIELDS_IN_FILES[service] if field not in SOURCE_FIELDS[service]]
    return SourceMapping(service, where, sets, label, more)


def _columns_of(mapping: SourceMapping) -> list[str]:
    return [*mapping.renames.values(), *mapping.columns]
