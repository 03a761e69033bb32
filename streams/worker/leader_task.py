"""What the leader's tasks have in common."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.namespace import Namespace

Post = Callable[[Changes, Changes], Awaitable[None]]
"""Commits values to the control topic and to the progress topic."""


class LeaderTask(ABC):
    def __init__(self, namespace: Namespace, service: Service, settings: Settings, post: Post) -> None:
        self.namespace, self.service, self.settings, self.post = namespace, service, settings, post
        self.control, self.progress = namespace.control, namespace.progress

    @abstractmethod
    async def step(self) -> None:
        """Do what is due, if anything. A timer calls this while the worker leads."""
