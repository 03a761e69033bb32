"""Where each shard's owner answers questions, as it has posted in the progress topic."""

import asyncio
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.errors import BrokerError
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.records import Owner

_LOOK_SECONDS = 0.5


def incarnation(namespace: Namespace) -> str:
    """Tells a namespace from an earlier one of the same name, whose value was lower."""
    return f"{namespace.manifest.made:.6f}"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def owner_url(namespace: Namespace, service: Service, shard: int) -> str | None:
    """None if there is none, or if it listens on the loopback of another machine. It may have died since."""
    owner = namespace.progress.get(folders.owners(service)[shard])
    if not owner or (is_loopback(urlsplit(owner.url).hostname) and owner.host != socket.gethostname()):
        return None
    return owner.url


async def keep_posted(namespace: Namespace, tables: Mapping[Service, Iterable[int]], url: str) -> None:
    """Posts only where the topic names another, so a worker that is at rest writes nothing."""
    progress, own = namespace.progress, Owner(url, socket.gethostname())
    while True:
        keys = (folders.owners(service)[shard] for service, table in tables.items() for shard in table)
        if wrong := {key: own for key in keys if progress.get(key) != own}:
            with suppress(BrokerError):  # the agents report it
                await progress.put(wrong)
                await progress.sync()
        await asyncio.sleep(_LOOK_SECONDS)
