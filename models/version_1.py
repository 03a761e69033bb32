"""The names and types of the arrays that format 1 stored without them. Nothing here may change."""

from typing import Any

import numpy as np

from ebbwatch.models.stored import Layout


def _record(fields: str) -> np.dtype:
    return np.dtype([(name, f"<{code}") for name, code in (field.split(":") for field in fields.split())])


_EVENT = _record("id:u8 money:f8 quantity:f4 genres:i4 second:u4 day:u2 kind:u1 used:?")
_LOGGED = _record("id:u8 money:f8 detail:f4 previous:u4 row:u4 day:u2 kind:u1 flags:u1")
_CANDIDATE = _record("moment:u4 number:u4 risk:f4 silent_after:u2 wave:u2 month:i2 before:i2 after:i2 type:u1 lapsed:?")
_SENT = _record("second:u4 moment:u4 silent_after:u2 month:i2 triggered:2u2 returned:2u2 type:u1 hold_out:? open:?")
_TRACKED = {
    "places": _record("segment:i2"),
    "scores": _record("risk:f4 as_of:u2 scored:? high:?"),
    "alert_candidates": _CANDIDATE,
    "risk_candidates": _CANDIDATE,
    "move_candidates": _CANDIDATE,
    "sent_triggers": _SENT,
}


def _text(name: str) -> Layout:
    return [(f"{name}.sizes", np.uint16), (f"{name}.bytes", np.uint8)]


_EVENTS: Layout = [("records", _EVENT), *_text("subscribers"), *_text("genre_lists")]
_SHARD: Layout = [
    *reversed(_text("subscribers")),
    ("log", _LOGGED),
    ("sums", np.uint8),
    ("months", np.uint64),
    ("retracted", np.int64),
]


def routed_layout(meta: dict[str, Any]) -> Layout:
    return [("offsets", np.int64), *_EVENTS]


def ledger_layout(meta: dict[str, Any]) -> Layout:
    inherited = np.dtype([("hash", "<u8"), *_SENT.descr])
    return [("records", inherited if meta["holds"] in ("vod", "prepaid") else np.uint64)]


def journal_layout(meta: dict[str, Any]) -> Layout:
    layout: Layout = [("erasures", _record("hash:u8 second:i8"))]
    for name in meta["marks"]:
        layout += [(f"tracked.{name}.rows", np.int32), (f"tracked.{name}.records", _TRACKED[name])]
    if "base" in meta:
        layout += [(f"shard.{name}", dtype) for name, dtype in _SHARD]
    for number, (kind, _) in enumerate(meta.get("steps", [])):
        layout += [(f"step{number}.{name}", dtype) for name, dtype in _EVENTS if kind == "add"]
    return layout
