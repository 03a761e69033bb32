"""From input records to checked events, under an operator's own field names and kinds."""

import time

import numpy as np

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.check import Checked, check, kind_words
from ebbwatch.models.events.kinds import FIELDS, INPUT_NAMES, Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.json_records import MAX_NAME_BYTES, Scanned, scan
from ebbwatch.streams.inputs.load_header import is_loaded
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.settings import Settings


class Decoder:
    def __init__(self, service: Service, settings: Settings, timezone: str) -> None:
        self._service, self._timezone = service, timezone
        self._names, self._kinds = _field_names(settings.field, service), kind_words(settings.kind)

    def decode(self, records: Records) -> Checked:
        columns, unreadable = self._scan(records)
        arrivals = np.where(records.milliseconds > 0, records.milliseconds / 1000, time.time())
        events, causes = check(self._service, columns, self._timezone, arrivals, self._kinds)
        return Checked(events, np.where(unreadable, unreadable, causes))

    def _scan(self, records: Records) -> Scanned:
        """What `load` sent has the standard names, whatever the mapping."""
        mapped = scan(records.values, self._service, self._names)
        if not self._names or not (loaded := is_loaded(records)).any():
            return mapped
        standard = scan(records.values, self._service)
        columns = {name: _either(loaded, column, mapped.columns[name]) for name, column in standard.columns.items()}
        return Scanned(columns, np.where(loaded, standard.causes, mapped.causes))


def _either(first: np.ndarray, one: Text, other: Text) -> Text:
    starts = np.where(first, one.starts, other.starts + len(one.data))
    ends = np.where(first, one.ends, other.ends + len(one.data))
    return Text(np.concatenate([one.data, other.data]), starts, ends)


def _field_names(pairs: list[str], service: Service) -> dict[str, str]:
    known = {field for fields in FIELDS.values() for field in fields} | {"content_id", "platform"}
    names = {}
    for pair in pairs:
        qualified, _, key = pair.partition("=")
        topic, _, field = qualified.rpartition(".")
        if (
            field not in known
            or topic not in ("", *INPUT_NAMES.values())
            or not 0 < len(key.encode()) <= MAX_NAME_BYTES
        ):
            raise InputError(f"--field {pair}: expected FIELD=KEY, where FIELD is one of {', '.join(sorted(known))}")
        if topic in ("", INPUT_NAMES[service]) and field in FIELDS[service]:
            names[field] = key
    keys = [names.get(field, field) for field in FIELDS[service]]
    if len(set(keys)) < len(keys):
        raise InputError(f"--field: two fields of {INPUT_NAMES[service]} would be read from one key")
    return names
