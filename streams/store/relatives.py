"""Namespaces that replays have joined. They share their input, so what is said of it must reach them all."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace, NoNamespace, existing_namespace


@asynccontextmanager
async def family_of(namespace: Namespace, settings: Settings) -> AsyncIterator[list[Namespace]]:
    """The namespace, and then its relatives. A link needs both its ends, since a name may be used again."""
    async with AsyncExitStack() as opened:
        family = [namespace]
        for member in family:
            for name in sorted(_names(member) - {known.name for known in family}):
                try:
                    other = await opened.enter_async_context(existing_namespace(settings, name))
                except NoNamespace:
                    continue
                if member.name in _names(other):
                    family.append(other)
        yield family


async def join(newcomer: Namespace, family: list[Namespace]) -> None:
    """Link it to every member, so that deleting one namespace parts no others."""
    others = [member for member in family if member.name != newcomer.name]
    for one, other in [(newcomer, member) for member in others] + [(member, newcomer) for member in others]:
        if other.name not in _names(one):
            await one.control.put({folders.RELATIVES[other.name]: True})


def _names(namespace: Namespace) -> set[str]:
    return set(namespace.control.values(folders.RELATIVES))
