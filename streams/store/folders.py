"""The keys of the control and progress topics, with the type of each one's value."""

from typing import Any, Literal, cast

from ebbwatch.models.clock.day_counts import DayCounts
from ebbwatch.models.clock.requests import ClockRequest
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.quotas import Quotas
from ebbwatch.models.triggers.report import Review
from ebbwatch.streams.inputs.source_set import SourceSet
from ebbwatch.streams.store import records
from ebbwatch.streams.store.compacted_table import Folder, Key
from ebbwatch.streams.store.delivery_position import GroupPosition

# The control topic: what people and the leader have decided.

MANIFESTS = Folder("manifest", records.Manifest)  # of several that were proposed at once, the first counts
RULES = Folder("rules", records.FixedRules)  # likewise
IDS = Folder("ids", str)  # likewise
TOPICS = Folder("topics", records.RegisteredTopic)  # by name
COPIED_FROM = Key("copy/from", int)  # this topic's offset when its copy was begun
LOADS = Folder("loads", records.RunningLoad)  # those that have not finished, by a digest of their inputs
PAST_LOADS = Folder("past-loads", records.PastLoad)  # by id
UNLOADED = Folder("unloaded", float)  # Unix times, by the id of a load
REGULARS_QUERIES = Folder("regulars", records.RegularsQuery)  # by service
ERASURES = Folder("erasures", int)  # Unix times, by the hash of a subscriber's id
RELATIVES = Folder("relatives", bool)  # by name: the namespaces that replays have joined to this one
WORKER_SETTINGS = Key("workers/settings", dict[str, Any])  # how the last worker to start learns

INPUTS = Folder("inputs", object)  # holds the next two
SOURCES = Key("inputs/sources", SourceSet)
REPLACED_SOURCES = Key("inputs/replaced", list[int])  # digests of what has since been mended
CATALOGUE = Folder("catalogue", dict[str, str])  # genres by title, in parts

WITHDRAWALS = (ERASURES, UNLOADED)

SCENARIO = Key("simulation/scenario", dict[str, Any])
SIMULATED_UNTIL = Folder("simulation", float)  # a Unix time, by service

REPLAY_SOURCE = Key("replay/source", str)
REPLAY_ASKED = Key("replay/asked", dict[str, Any])  # the settings that it was given
REPLAY_STARTS = Key("replay/starts", dict[str, int])  # where each input partition began for the first namespace
REPLAY_SEEDED = Key("replay/seeded", bool)

TRIGGERS = Folder("triggers", object)  # holds the next four
PAUSED = Key("triggers/paused", bool)
SENDER = Key("triggers/sender", str)  # the namespace that may send
HOLD_OUT = Key("triggers/hold-out", float)  # the share that was inherited
LEDGER_VERSION = Key("triggers/ledger", str)
QUOTAS = Key("quotas/today", Quotas)  # each shard's part of the rules' daily limits
REDELIVERIES = Folder("redeliveries", str)  # by delivery group: changes with each request to resend


def broadcast(service: Service) -> Folder[object]:
    """What every shard must apply. It holds the next four."""
    return Folder(f"orders/{service}", object)


def close(service: Service) -> Key[records.Close]:
    return broadcast(service).key("closed", records.Close)


def segment_model(service: Service) -> Key[records.StoredModel]:
    return broadcast(service).key("segments", records.StoredModel)


def genre_model(service: Service) -> Key[records.StoredModel]:
    return broadcast(service).key("genres", records.StoredModel)


def risk_model(service: Service) -> Key[records.StoredModel | Literal[False]]:
    """False withdraws the model. Shards would not hear of a deleted key."""
    return broadcast(service).key("risk", records.StoredModel | Literal[False])


def training(service: Service) -> Folder[object]:
    """Holds the next two."""
    return Folder(f"risk/{service}", object)


def previous_risk_model(service: Service) -> Key[records.StoredModel | Literal[False]]:
    return training(service).key("previous", records.StoredModel | Literal[False])


def training_outcome(service: Service) -> Key[records.TrainingOutcome]:
    return training(service).key("outcome", records.TrainingOutcome)


def requests(service: Service) -> Folder[ClockRequest]:
    """Each is deleted once it is met."""
    return Folder(f"requests/{service}", ClockRequest)


def waves(service: Service) -> Folder[int | str]:
    """By the day of a wave of triggers: the size that was approved, or "discarded"."""
    return Folder(f"waves/{service}", cast(Any, int | str))


def reviews(service: Service) -> Folder[Review]:
    """By day: what a person has decided about the silences that loads and corrections revealed."""
    return Folder(f"reviews/{service}", Review)


def released(service: Service) -> Folder[int]:
    """By flow: the day through which its holes are accepted."""
    return Folder(f"released/{service}", int)


def resent(partition: str) -> Folder[list[int]]:
    """By `first-last`: offsets of an input partition whose dead letters were sent again, as differences."""
    return Folder(f"resent/{partition}", list[int])


# The progress topic: how far the workers are.

CLOCKS = Folder("clocks", records.ClockProgress)  # by service
LEARNED = Folder("learned", records.LearnerProgress)  # by service
DELIVERIES = Folder("deliveries", GroupPosition)  # by delivery group
REJECTIONS = Folder("rejections", records.Rejections)  # by input partition


def intakes(service: Service) -> Folder[records.IntakeProgress]:
    """By input partition."""
    return Folder(f"intakes/{service}", records.IntakeProgress)


def loaded(service: Service) -> Folder[DayCounts]:
    """By a load's id, a space and an input partition."""
    return Folder(f"loaded/{service}", DayCounts)


def shared_ids(service: Service) -> Folder[str]:
    """By shard: the transactional id, besides its own, under which its owner may commit."""
    return Folder(f"shared-ids/{service}", str)


def shards(service: Service) -> Folder[records.ShardProgress]:
    """By shard, as are the next three."""
    return Folder(f"shards/{service}", records.ShardProgress)


def regulars(service: Service) -> Folder[records.RegularsAnswer]:
    return Folder(f"regulars/{service}", records.RegularsAnswer)


def samples(service: Service) -> Folder[records.ShardSample]:
    return Folder(f"samples/{service}", records.ShardSample)


def owners(service: Service) -> Folder[records.Owner]:
    return Folder(f"owners/{service}", records.Owner)
