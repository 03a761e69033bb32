"""The header by which `load` marks its records. They have the standard field names, whatever the mapping."""

import numpy as np

from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.batch_reader import Records

LOAD_HEADER = {"ebbwatch": b"load"}
_PACKED = Text.of([b"\x02\x10ebbwatch\x08load"])


def is_loaded(records: Records) -> np.ndarray:
    return records.packed_headers.hashes() == _PACKED.hashes()
