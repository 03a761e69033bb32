"""What people have decided about a namespace's triggers."""

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.loading import unfinished_loads
from ebbwatch.streams.store.namespace import Namespace


def sender_of(namespace: Namespace) -> str:
    """Of the namespaces that replays join, one may send. Each names it, or one that is nearer to it."""
    return namespace.control.get(folders.SENDER) or namespace.control.get(folders.REPLAY_SOURCE, namespace.name)


def is_paused(namespace: Namespace) -> bool:
    return namespace.control.get(folders.PAUSED, False) or sender_of(namespace) != namespace.name


def decided_at(namespace: Namespace) -> int:
    """The control topic's offset of the last decision by a person, or of the last load's end."""
    decisions = [folder(service) for service in Service for folder in (folders.waves, folders.reviews)]
    loads = [] if unfinished_loads(namespace) else [folders.LOADS]
    return namespace.control.changed_at(folders.TRIGGERS, *decisions, *loads)
