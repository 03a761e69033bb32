"""Ebbwatch's own log lines go to standard error. Those of its libraries show only at the debug level."""

import logging
from datetime import UTC, datetime

import orjson

from ebbwatch.streams.settings.worker import LogOptions


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        line = {"time": time, "level": record.levelname.lower(), "message": super().format(record)}
        return orjson.dumps(line).decode()


def start_logging(options: LogOptions) -> None:
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(_Json() if options.log_format == "json" else plain)
    # Never the libraries' own debug level, at which they print requests, passwords among them.
    libraries = logging.INFO if options.log_level == "debug" else logging.CRITICAL + 1
    logging.basicConfig(level=libraries, handlers=[handler], force=True)
    logging.getLogger("ebbwatch").setLevel(options.log_level.upper())
