"""The segments and genre rules that are in use."""

from typing import Any

import numpy as np

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.genres.counts import EVERYONE
from ebbwatch.models.genres.model import GenreModel
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.streams.results.report.charts import colour_of, rule_graph
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.counts import counts_of
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.records import LearnerProgress


def segments_of(namespace: Namespace, service: Service) -> dict[str, Any]:
    """As in `segments.json`, less what needs every profile. `typical` is the centre in days and money."""
    if not (model := _segment_model(namespace, service)):
        reason = namespace.progress.get(folders.LEARNED[service], LearnerProgress()).no_segments
        return {"k": 0, "features": [], "segments": [], "reason": reason or "none have been learned yet"}
    sizes = [sample.segments for sample in namespace.progress.values(folders.samples(service)).values()]
    typical = np.round(model.scale.invert(model.centers), 6).tolist()
    return {
        "k": model.k,
        "model_version": model.version,
        "features": model.features,
        "scale": {"kind": model.scaling, "low": model.scale.low, "high": model.scale.high},
        "segments": [
            {name: getattr(segment, name) for name in ("id", "name", "signature", "action", "center")}
            | {
                "size": sum(own[segment.id] for own in sizes if segment.id < len(own)),
                "typical": dict(zip(model.features, values, strict=True)),
                "colour": colour_of(segment.id),
            }
            for segment, values in zip(model.segments, typical, strict=True)
        ],
    }


def rules_of(namespace: Namespace, service: Service) -> list[dict[str, Any]]:
    """The rows of `rules.csv`."""
    groups = _genre_model(namespace, service).groups
    return [
        {"service": service.value, "segment": group, "segment_name": name} | rule._asdict()
        for group, name in _group_names(namespace, service).items()
        if group in groups
        for rule in groups[group].rules
    ]


def genre_graphs(namespace: Namespace, service: Service) -> list[dict[str, Any]]:
    """Each group's top genres and useful rules."""
    model, segments = _genre_model(namespace, service), segments_of(namespace, service)["segments"]
    sizes = {EVERYONE: counts_of(namespace, service)["subscribers"]} | {
        str(each["id"]): each["size"] for each in segments
    }
    return [
        {"name": name} | rule_graph(model.groups[group], model.top_genres, sizes[group])
        for group, name in _group_names(namespace, service).items()
        if group in model.groups
    ]


def _group_names(namespace: Namespace, service: Service) -> dict[str, str]:
    model = _segment_model(namespace, service)
    return {EVERYONE: "all subscribers"} | {str(id_): name for id_, name in (model.names if model else {}).items()}


def _segment_model(namespace: Namespace, service: Service) -> SegmentModel | None:
    stored = namespace.control.get(folders.segment_model(service))
    return SegmentModel.from_dict(stored) if stored else None


def _genre_model(namespace: Namespace, service: Service) -> GenreModel:
    stored = namespace.control.get(folders.genre_model(service))
    return GenreModel.from_dict(stored) if stored else GenreModel()
