"""Where each shard's owner answers questions, as it has posted on the progress board."""

import asyncio
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.client import BrokerError
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace

_LOOK_SECONDS = 0.25


def incarnation(namespace: Namespace) -> str:
    """Tells a namespace from an earlier one of the same name, whose value was lower."""
    return f"{namespace.manifest['made']:.6f}"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def owner_url(namespace: Namespace, service: Service, shard: int) -> str | None:
    """None if there is none, or if it listens on the loopback of another machine. It may have died since."""
    owner = namespace.progress.get(f"{folders.owners(service)}/{shard}")
    if not owner or (is_loopback(urlsplit(owner["url"]).hostname) and owner["host"] != socket.gethostname()):
        return None
    return owner["url"]


async def keep_posted(namespace: Namespace, tables: Mapping[Service, Iterable[int]], url: str) -> None:
    """Posts only where the board names another, so a worker that is at rest writes nothing."""
    board, own = namespace.progress, {"url": url, "host": socket.gethostname()}
    while True:
        keys = (f"{folders.owners(service)}/{shard}" for service, table in tables.items() for shard in table)
        if wrong := {key: own for key in keys if board.get(key) != own}:
            with suppress(BrokerError):  # the claims report it
                await board.put(wrong)
                await board.sync()
        await asyncio.sleep(_LOOK_SECONDS)
