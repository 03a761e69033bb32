"""The header by which `load` marks its records. They have the standard field names, whatever the mapping."""

import numpy as np

from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.batch_reader import Records

_ID_DIGITS = 10
_PLAIN = Text.of([b"\x02\x10ebbwatch\x08load"])
_BEFORE_ID = b"\x02\x10ebbwatch\x1eload "


def load_header(load: int) -> dict[str, bytes]:
    """Load 0 stands for records that belong to no load, such as the simulator's."""
    return {"ebbwatch": b"load %010d" % load if load else b"load"}


def as_loaded(keys: Text, values: Text) -> Records:
    """As a worker would fetch them."""
    count = len(keys)
    return Records(np.arange(count), np.zeros(count, np.int64), keys, values, _PLAIN.take(np.zeros(count, int)), count)


def is_loaded(records: Records) -> np.ndarray:
    if records.packed_headers.sizes().max(initial=0) <= 1:  # only their count, which is 0
        return np.zeros(records.size, bool)
    return (records.packed_headers.hashes() == _PLAIN.hashes()) | (load_ids(records) > 0)


def load_ids(records: Records) -> np.ndarray:
    """The load of each record, or 0."""
    headers, ids, size = records.packed_headers, np.zeros(records.size, np.uint32), len(_BEFORE_ID) + _ID_DIGITS
    if len(rows := np.flatnonzero(headers.sizes() == size)):
        packed = headers.take(rows).joined().view(f"S{size}")
        starts = np.flatnonzero(np.append(True, packed[1:] != packed[:-1]))
        ids[rows] = np.repeat([_id_in(header) for header in packed[starts]], np.diff(starts, append=len(rows)))
    return ids


def _id_in(header: bytes) -> int:
    digits = header.removeprefix(_BEFORE_ID)
    return int(digits) if digits.isdigit() and int(digits) < 1 << 32 else 0
