"""A namespace's topics, and the settings that each is made with."""

from typing import Any

from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.events.kinds import INPUT_NAMES, Service

DEFAULT_PARTITIONS = 4
DEAD_LETTER_BYTES = 8 << 20
OUTPUT_NAMES = [field.replace("_", "-") for field in Outputs._fields]

Configs = dict[str, dict[str, Any]]

_DAY_MS = 86_400_000
_25_MONTHS = {"retention.ms": 25 * 31 * _DAY_MS, "retention.bytes": -1, "cleanup.policy": "delete"}
_FOR_EVER = _25_MONTHS | {"retention.ms": -1}
_TRIMMED_BY_US = _FOR_EVER | {"segment.bytes": 64 << 20, "segment.ms": _DAY_MS // 24}
_BOARD = {"cleanup.policy": "compact", "segment.bytes": 4 << 20, "segment.ms": 600_000}


class Topics:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self.control = self.named("control")
        self.progress = self.named("progress")
        self.dead_letters = self.named("dead-letters")

    def named(self, name: str) -> str:
        return f"{self._namespace}.{name}"

    def input(self, service: Service) -> str:
        return self.named(INPUT_NAMES[service])

    def routed(self, service: Service) -> str:
        return self.named(f"{service}-routed")

    def changelog(self, service: Service) -> str:
        return self.named(f"{service}-changelog")

    def boards(self) -> Configs:
        return {self.control: _BOARD, self.progress: _BOARD}

    def public(self, inputs: list[str]) -> Configs:
        """The broker stamps input with its arrival, so that a replay judges future dates as the first run did."""
        return {
            **dict.fromkeys(inputs, _25_MONTHS | {"message.timestamp.type": "LogAppendTime"}),
            **dict.fromkeys(map(self.named, OUTPUT_NAMES), _25_MONTHS),
            self.named("churn-alerts"): _FOR_EVER,
            self.dead_letters: _25_MONTHS | {"retention.ms": 31 * _DAY_MS, "max.message.bytes": DEAD_LETTER_BYTES},
        }

    def trigger_ledger(self) -> Configs:
        return {self.named("trigger-ledger"): _FOR_EVER}

    def sharded(self) -> Configs:
        return {
            topic: _TRIMMED_BY_US for service in Service for topic in (self.routed(service), self.changelog(service))
        }
