"""What the leader tells every shard through the control topic: closes and models."""

from typing import NamedTuple

from ebbwatch.models.calendar import last_closed_month, last_day_of
from ebbwatch.models.engine.checkpoint import Checkpoint
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.genres.model import GenreModel
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.streams.memory import trim_memory
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes, CompactedTable


class Broadcast(NamedTuple):
    """The closes and models that a shard has yet to apply. It is a copy, so a thread may apply it."""

    service: Service
    offset: int  # in the control topic
    news: Changes

    @staticmethod
    def pending(control: CompactedTable, service: Service, shard: int, checkpoint: Checkpoint) -> "Broadcast | None":
        """None also while the shard has yet to read events that were routed before the close."""
        offset = max(control.changed_at(folders.broadcast(service)), checkpoint.erasures_offset)
        if offset <= checkpoint.broadcast_offset:
            return None
        close = control.get(folders.close(service))
        if close and checkpoint.offset < close.routed_ends[shard]:
            return None
        keys = (key(service) for key in (folders.close, folders.segment_model, folders.genre_model, folders.risk_model))
        news: Changes = {key: control.get(key) for key in keys if control.offset_of(key) > checkpoint.broadcast_offset}
        return Broadcast(service, offset, news)

    def apply(self, engine: Engine, today: int) -> None:
        service, news = self.service, self.news
        if close := news.get(folders.close(service)):
            trim_memory()  # a first close needs more memory than anything else
            engine.close(close.day)
            if close.day != last_day_of(last_closed_month(close.day)):  # a month's close has enough to do
                engine.seal(today)
        if segments := news.get(folders.segment_model(service)):
            engine.use_segments(SegmentModel.from_dict(segments))
        if genres := news.get(folders.genre_model(service)):
            engine.use_genres(GenreModel.from_dict(genres))
        if (risk := news.get(folders.risk_model(service))) is not None:
            engine.use_risk(RiskModel.from_dict(risk) if risk else None)
