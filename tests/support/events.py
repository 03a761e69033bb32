"""Events written as dictionaries, for the pure core."""

import json

import numpy as np

from ebbwatch.models.events.accounts import Attributes, check_accounts
from ebbwatch.models.events.check import check
from ebbwatch.models.events.fields import ACCOUNT_FIELDS
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.json_records import scan

ARRIVAL = 1.8e9


def checked(service, records, timezone="UTC"):
    values = Text.of(json.dumps(record) if isinstance(record, dict) else record for record in records)
    columns, unreadable = scan(values, Service(service))
    events, causes = check(Service(service), columns, timezone, ARRIVAL)
    return events, [int(first or second) for first, second in zip(unreadable, causes, strict=True)]


def events_of(service, records):
    """A record may give the number of its `load`."""
    records = list(records)
    events, causes = checked(service, records)
    assert not any(causes)
    return events.in_load(np.array([record.get("load", 0) if isinstance(record, dict) else 0 for record in records]))


def checked_accounts(records):
    columns = {field: Text.of(record.get(field, "") for record in records) for field in ACCOUNT_FIELDS}
    named = [(row, *pair) for row, record in enumerate(records) for pair in record.get("attributes", {}).items()]
    rows, names, values = zip(*named, strict=True) if named else ([], [], [])
    return check_accounts(columns, Attributes(np.array(rows, int), Text.of(names), Text.of(values)), "UTC", ARRIVAL)


def accounts_of(service, records):
    found = checked_accounts(records)
    assert not found.causes.any()
    events, origins = found.of(Service(service))
    return events.in_load(np.array([record.get("load", 0) for record in records])[origins])


def rows_of(outputs):
    return [row for rows in outputs for row in rows.frame().to_dicts()]
