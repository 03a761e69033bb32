"""Events written as dictionaries, for the pure core."""

import json

from ebbwatch.models.events.check import check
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
    events, causes = checked(service, records)
    assert not any(causes)
    return events


def rows_of(frames):
    return [row for frame in frames for row in frame.to_dicts()]
