"""What the leader's tasks have in common."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.namespace import Namespace

Post = Callable[[dict[str, Any], dict[str, Any]], Awaitable[None]]
"""Commits values to the control board and to the progress board."""


class LeaderTask(ABC):
    def __init__(self, namespace: Namespace, service: Service, settings: Settings, post: Post) -> None:
        self.namespace, self.service, self.settings, self.post = namespace, service, settings, post
        self.control, self.progress = namespace.control, namespace.progress

    @abstractmethod
    async def run(self) -> None:
        """For as long as this worker leads."""
