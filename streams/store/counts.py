"""What all workers have counted, and why a clock is held, as last committed."""

from collections import Counter
from typing import Any

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.state.churn import Status
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.loading import unfinished_loads
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.records import ClockProgress


def held_because(namespace: Namespace, service: Service) -> list[str]:
    return unfinished_loads(namespace) or namespace.progress.get(folders.CLOCKS[service], ClockProgress()).held


def counts_of(namespace: Namespace, service: Service) -> dict[str, Any]:
    """Over all workers, as last committed. `rejected` is by cause."""
    intakes = namespace.progress.values(folders.intakes(service)).values()
    loaded = namespace.progress.values(folders.loaded(service)).values()
    shards = namespace.progress.values(folders.shards(service)).values()
    samples = namespace.progress.values(folders.samples(service)).values()
    without_profile = sum(sum(sample.statuses[Status.ABSENT :]) for sample in samples)
    rejected = [*(intake.rejected for intake in intakes), *(shard.refused for shard in shards)]
    accepted = sum(sum(each.counts) for each in (*(intake.produced for intake in intakes), *loaded))
    return {
        "accepted": accepted,
        "rejected": dict(sum(map(Counter, rejected), Counter[str]())),
        "skipped": sum(intake.skipped for intake in intakes),
        "duplicates": sum(shard.duplicates for shard in shards),
        "subscribers": sum(shard.subscribers for shard in shards) - without_profile if accepted else 0,
        "kept_events": sum(shard.kept_events for shard in shards),
    }


def left_out_of(namespace: Namespace, topic: str) -> tuple[int, int]:
    """How many of an input topic's records were skipped, and how many rejected."""
    intakes = [
        intake
        for service in Service
        for partition, intake in namespace.progress.values(folders.intakes(service)).items()
        if partition.startswith(f"{topic}[")
    ]
    return sum(intake.skipped for intake in intakes), sum(sum(intake.rejected.values()) for intake in intakes)
