"""Creates our topics, and checks the settings of those that exist."""

import logging
from collections.abc import Iterator, Mapping

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.kafka.admin import Setting, add_partitions, configure, ensure_topics, settings_of, would_accept
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import BrokerError, NotAllowed
from ebbwatch.streams.store.topics import TopicSpec

log = logging.getLogger(__name__)


async def provide_topics(client: Client, specs: Mapping[str, TopicSpec], partitions: int) -> dict[str, list[Partition]]:
    """Create those that are missing. Mend the others where that is safe and allowed, or else refuse them."""
    existing = await client.existing(specs)
    for topic in specs.keys() - existing.keys():
        await _create(client, topic, specs[topic], partitions)
    if ours := [topic for topic in existing if specs[topic].required]:
        names = {name for topic in ours for name in (*specs[topic].required, *specs[topic].preferred)}
        for topic, settings in (await settings_of(client, ours, sorted(names))).items():
            await _mend(client, topic, specs[topic], settings)
    for topic, found in existing.items():
        if specs[topic].is_sharded and len(found) < partitions:
            await _widen(client, topic, partitions)
    return await client.partitions_of(specs)


async def _widen(client: Client, topic: str, partitions: int) -> None:
    try:
        await add_partitions(client, topic, partitions)
    except (BrokerError, NotAllowed) as refusal:
        raise EbbwatchError(
            f"the topic {topic} needs {partitions} partitions. Add them with kafka-topics.sh, since Ebbwatch cannot: "
            f"{refusal}"
        ) from None


async def _create(client: Client, topic: str, spec: TopicSpec, partitions: int) -> None:
    """A managed cluster may refuse some of the preferred settings."""
    config = {name: rule.value for name, rule in spec.required.items() if not rule.is_usual_default}
    if await would_accept(client, topic, config | spec.preferred, partitions):
        config |= spec.preferred
    else:
        for name, value in spec.preferred.items():
            if await would_accept(client, topic, config | {name: value}, partitions):
                config[name] = value
    await ensure_topics(client, {topic: config}, partitions)


async def _mend(client: Client, topic: str, spec: TopicSpec, settings: Mapping[str, Setting]) -> None:
    for name, rule in spec.required.items():
        if name in settings and not rule.accepts(found := settings[name].value):
            problem = f"the topic {topic} has {name}={found}, and needs {name}={rule.value}"
            if not rule.is_safe_to_set:
                raise EbbwatchError(f"{problem}. Check its retention.ms, and then set that with kafka-configs.sh.")
            if refusal := await _set(client, topic, name, rule.value):
                raise EbbwatchError(f"{problem}. Set that with kafka-configs.sh, since Ebbwatch cannot: {refusal}")
    for name, value in _unchosen(spec, settings):
        if await _set(client, topic, name, value) and name.startswith("retention"):
            log.warning("the topic %s has the broker's default %s, and should have %s", topic, name, value)


def _unchosen(spec: TopicSpec, settings: Mapping[str, Setting]) -> Iterator[tuple[str, object]]:
    """The preferred settings that nobody has set on the topic. A retention is never shortened."""
    for name, value in spec.preferred.items():
        found = settings.get(name)
        if found and not found.is_explicit and found.value != str(value):
            is_shorter = name == "retention.ms" and (found.value == "-1" or -1 < int(str(value)) < int(found.value))
            if not is_shorter:
                yield name, value


async def _set(client: Client, topic: str, name: str, value: object) -> EbbwatchError | None:
    """Returns the refusal, if there is one."""
    try:
        await configure(client, topic, name, value)
    except (BrokerError, NotAllowed) as refusal:
        return refusal
    log.info("set %s=%s on the topic %s", name, value, topic)
    return None
