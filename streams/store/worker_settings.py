"""The workers' settings that shape results without being fixed. They are recorded for a replay to follow."""

from typing import Any

from ebbwatch.models.genres.options import GenreOptions
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace

RECORDED = {*SegmentOptions.model_fields, *GenreOptions.model_fields}


async def record_settings(namespace: Namespace, settings: Settings) -> None:
    if (values := settings.model_dump(mode="json", include=RECORDED)) != recorded_settings(namespace):
        await namespace.control.put({folders.WORKER_SETTINGS: values})


def as_replayed(namespace: Namespace, settings: Settings) -> Settings:
    """Where a replay made the namespace, its workers go on as it did, unless they are told otherwise."""
    asked = namespace.control.get(folders.REPLAY_ASKED, {})
    names = (RECORDED & asked.keys()) - settings.model_fields_set
    return settings.model_copy(update={name: asked[name] for name in names})


def recorded_settings(namespace: Namespace) -> dict[str, Any]:
    recorded = namespace.control.get(folders.WORKER_SETTINGS, {})
    return {name: value for name, value in recorded.items() if name in RECORDED}
