"""The folders of the two boards, and what their entries hold."""

from ebbwatch.models.events.kinds import Service

# On the control board

LOADS = "loads"  # by a digest of their paths: loads that have begun and not finished
ERASURES = "erasures"  # by the hash of a subscriber's id: the Unix time of the erasure
SIMULATION = "simulation"  # the `scenario` of a simulated feed, and by service the Unix time that it reached
WORKERS = "workers"  # `settings`: how the last worker to start reads input and learns
REPLAY = "replay"  # where a replay made the namespace: its `source`, and what it was asked
RELATIVES = "relatives"  # by name: the namespaces that replays join this one to
TRIGGERS = "triggers"  # `paused`, their `sender`, an inherited `hold-out`, and the version of the `ledger`


def requests(service: Service) -> str:
    """From people to the clock: `{"close": day}` or `{"release": true}`. Deleted once they are met."""
    return f"requests/{service}"


def orders(service: Service) -> str:
    """What every shard must follow: `closed`, `segments`, `genres` and `risk`."""
    return f"orders/{service}"


def risk(service: Service) -> str:
    """The risk model that served before, `previous`, and the `outcome` of the last training."""
    return f"risk/{service}"


def waves(service: Service) -> str:
    """By the day of a wave of triggers: the size that was approved, or `"discarded"`."""
    return f"waves/{service}"


def released(service: Service) -> str:
    """By flow: the day through which its holes are accepted."""
    return f"released/{service}"


def resent(partition: str) -> str:
    """By `first-last`: offsets of an input partition whose dead letters were sent again, as differences."""
    return f"resent/{partition}"


# On the progress board

CLOCKS = "clocks"  # by service: the clock's last decision, and the input that it covers
LEARNED = "learned"  # by service: the last sample that the models have learned from


def intakes(service: Service) -> str:
    """By input partition: the next offset to read, and the tally so far."""
    return f"intakes/{service}"


def shards(service: Service) -> str:
    """By shard: the next routed offset to read, the orders followed, and counts."""
    return f"shards/{service}"


def samples(service: Service) -> str:
    """By shard: LRFMP of some subscribers, without their ids, and genre counts."""
    return f"samples/{service}"


def owners(service: Service) -> str:
    """By shard: the URL at which its owner answers look-ups, and that worker's machine."""
    return f"owners/{service}"
