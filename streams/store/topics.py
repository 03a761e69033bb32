"""A namespace's topics, and the settings that each needs."""

from collections.abc import Callable
from typing import NamedTuple

from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.events.kinds import INPUT_NAMES, Service

DEFAULT_PARTITIONS = 4
DEAD_LETTER_BYTES = 8 << 20
OUTPUT_NAMES = [field.replace("_", "-") for field in Outputs._fields]

_DAY_MS = 86_400_000


class Requirement(NamedTuple):
    value: object  # what is set, if the topic's own value is not accepted
    accepts: Callable[[str], bool]
    is_safe_to_set: bool = True
    is_usual_default: bool = False  # if so, a new topic is not given it


class TopicSpec(NamedTuple):
    required: dict[str, Requirement]  # without these, records would be lost
    preferred: dict[str, object]  # set unless the topic has a value of its own, or the cluster refuses it
    is_sharded: bool = False  # it needs a partition for each shard

    def preferring(self, settings: dict[str, object]) -> "TopicSpec":
        return self._replace(preferred=self.preferred | settings)


Specs = dict[str, TopicSpec]

_UNLIMITED = Requirement(-1, lambda value: int(value) < 0)
_KEPT = {"retention.ms": _UNLIMITED, "retention.bytes": _UNLIMITED}

# Ending compaction could delete records by their age, so on a public topic that is left to a person.
_PUBLIC = TopicSpec(
    {"cleanup.policy": Requirement("delete", "delete".__eq__, is_safe_to_set=False)},
    {"retention.ms": 25 * 31 * _DAY_MS, "retention.bytes": -1},
)
# The broker stamps input with its arrival, so that a replay judges future dates as the first run did.
_INPUT = _PUBLIC.preferring({"message.timestamp.type": "LogAppendTime"})
_LOG = TopicSpec(_KEPT | {"cleanup.policy": Requirement("delete", "delete".__eq__)}, {})
_ROUTED = TopicSpec(_LOG.required, {"segment.bytes": 64 << 20, "segment.ms": _DAY_MS // 24}, is_sharded=True)
_CHANGELOG = _ROUTED._replace(
    required=_KEPT | {"cleanup.policy": Requirement("delete", lambda value: "delete" in value)}
)
_TABLE = TopicSpec(
    {
        "cleanup.policy": Requirement("compact", "compact".__eq__),
        "max.message.bytes": Requirement(1_048_588, lambda value: int(value) >= 1_000_000, is_usual_default=True),
    },
    {"segment.bytes": 4 << 20, "segment.ms": 600_000},
)


class Topics:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self.control = self.named("control")
        self.control_copy = self.named("control-copy")
        self.ledger = self.named("trigger-ledger")
        self.progress = self.named("progress")
        self.accounts = self.named("accounts")
        self.dead_letters = self.named("dead-letters")

    def named(self, name: str) -> str:
        return f"{self._namespace}.{name}"

    def input(self, service: Service) -> str:
        return self.named(INPUT_NAMES[service])

    def own_inputs(self) -> list[str]:
        return [*map(self.input, Service), self.accounts]

    def routed(self, service: Service) -> str:
        return self.named(f"{service}-routed")

    def changelog(self, service: Service) -> str:
        return self.named(f"{service}-changelog")

    def control_table(self) -> Specs:
        return {self.control: _TABLE}

    def single(self) -> Specs:
        """The others of which only the first partition is used."""
        return {self.control_copy: _TABLE, self.progress: _TABLE, self.ledger: _LOG}

    def public(self, inputs: list[str]) -> Specs:
        """An input topic of the user's own is created if it is missing, and otherwise left as it is."""
        own = self.own_inputs()
        return {
            **{topic: _INPUT if topic in own else _INPUT._replace(required={}) for topic in inputs},
            **dict.fromkeys(map(self.named, OUTPUT_NAMES), _PUBLIC),
            self.named("churn-alerts"): _PUBLIC.preferring({"retention.ms": -1}),
            self.dead_letters: _PUBLIC.preferring(
                {"retention.ms": 31 * _DAY_MS, "max.message.bytes": DEAD_LETTER_BYTES}
            ),
        }

    def sharded(self) -> Specs:
        return {
            **dict.fromkeys(map(self.routed, Service), _ROUTED),
            **dict.fromkeys(map(self.changelog, Service), _CHANGELOG),
        }
