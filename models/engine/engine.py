"""Takes events, closes and models; keeps one shard's segments and risk current; collects the outputs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ebbwatch.models.arrays import grown, rising_set
from ebbwatch.models.engine import outputs
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.engine.rows import OutputRows
from ebbwatch.models.engine.scores import Scores
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.genres.model import GenreModel
from ebbwatch.models.segments.model import NO_SEGMENT, SegmentModel
from ebbwatch.models.segments.moves import Moves, group_labels
from ebbwatch.models.state.changes import Change
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.models.state.erasures import Erasures
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.tracked_columns import TrackedColumns
from ebbwatch.models.triggers.book import TriggerBook

if TYPE_CHECKING:
    from ebbwatch.models.risk.model import RiskModel

PLACE = np.dtype([("segment", "<i2")])  # the id plus one


class Engine:
    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self.segment_model: SegmentModel | None = None
        self.genre_model = GenreModel()
        self.scores = Scores(shard)
        self.erasures = Erasures()
        self.triggers: TriggerBook | None = None
        self.tracked = {"places": TrackedColumns(PLACE), "scores": self.scores.tracked}
        self.counters = {"numbered": 0}  # of outputs whose id holds a running number
        self._unscored = np.zeros(0, bool)
        self._mirrored = np.zeros(0, bool)
        self._outputs = Outputs.empty()
        self.cover_new_rows()

    def keep_triggers(self) -> TriggerBook:
        """Only an engine that is stored has triggers, since a cool-down must outlive its process."""
        if self.triggers is None:
            self.triggers = TriggerBook(self)
            self.tracked |= self.triggers.tracked
            self.cover_new_rows()
        return self.triggers

    def add(self, events: Events, today: int) -> Change:
        """Events of any kind: corrections and account records too. `today` is the day of their arrival."""
        change = self.shard.add(events, today, self.erasures.hides(events))
        self._follow(change)
        return change

    def unload(self, load: int) -> bool:
        """Take a load back, with any of it that is still to come. False if it is too old for that."""
        if change := self.shard.unload(load):
            self._follow(change)
        return change is not None

    def _follow(self, change: Change) -> None:
        self.cover_new_rows()
        risks = self._announce(change.alerts)
        if self.triggers:
            self.triggers.follow(change, risks)
        self._mirrored.put(change.rows, False)
        if self.scores.model:
            self._unscored.put(change.rows, True)
        if self.segment_model:
            moves = self._place(rising_set(change.spenders), self.segment_model, "subscriber")
            if moves and self.triggers:
                self.triggers.follow_moves(moves, self.segment_model, change)

    def close(self, day: int) -> None:
        if day <= self.shard.as_of:
            return
        previous_as_of, alerts = self.shard.as_of, self.shard.close(day)
        risks = self._announce(alerts)
        if self.triggers:
            self.triggers.follow_close(alerts, risks, previous_as_of)
        self.outdate_profiles()
        self._place_all(self.segment_model, "subscriber")
        self._unscored[: len(self.shard)] = self.scores.model is not None
        self.rescore()

    def use_segments(self, model: SegmentModel) -> None:
        old, self.segment_model = self.segment_model, model
        self._place_all(old, "model")
        self.outdate_profiles()

    def use_genres(self, model: GenreModel) -> None:
        if _suggestions(model) != _suggestions(self.genre_model):
            self.outdate_profiles()
        self.genre_model = model

    def use_risk(self, model: "RiskModel | None") -> None:
        self.scores.model = model
        self.outdate_scores()
        self.rescore()

    def outdate_scores(self) -> None:
        self._unscored[: len(self.shard)] = True

    @property
    def has_unscored(self) -> bool:
        return self.shard.as_of != NO_DAY and bool(self._unscored[: len(self.shard)].any())

    @property
    def unscored_rows(self) -> np.ndarray:
        return np.flatnonzero(self._unscored[: len(self.shard)])

    def rescore(self) -> None:
        """Score those whose events, or whose model or as-of day, changed since their last score."""
        if not self.has_unscored:
            return
        rows = self.unscored_rows
        crossed = self.scores.refresh(rows)
        self._unscored[rows] = self._mirrored[rows] = False
        if len(crossed) and (model := self.scores.model):
            scores, number = self.scores.explained(crossed), self._take_numbers(len(crossed))
            self._outputs.risk_alerts.append(outputs.risk_alerts(self.shard, crossed, number, model.high_risk, scores))
            if self.triggers:
                self.triggers.note_high_risks(crossed, number)

    def forget(self, asked: Mapping[int, int]) -> None:
        """Erase subscribers, by the hash of their id, and drop their events up to the given Unix times."""
        news = self.erasures.note(asked)
        rows = np.flatnonzero(np.isin(self.shard.subscribers.strings.hashes(), news)) if len(news) else news
        if len(rows):
            if self.triggers:
                self.triggers.erase(rows)
            stays = self.shard.erase(rows)
            for columns in self.tracked.values():
                columns.keep(stays)
            self._mirrored = self._mirrored[: len(stays)][stays]
            self._unscored = self._unscored[: len(stays)][stays]
            if self.triggers:
                self.triggers.reindex()

    def seal(self, today: int) -> None:
        self.shard.seal(today)

    def take_outputs(self) -> Outputs:
        taken, self._outputs = self._outputs, Outputs.empty()
        for frame in self.triggers.take_messages() if self.triggers else ():
            taken.retention_triggers.append(OutputRows.of(frame))
            rows = self.shard.subscribers.find(Text.from_series(frame["subscriber_id"]))
            self._mirrored[rows[rows >= 0]] = False  # a profile lists its triggers
        return taken

    def take_outdated(self, most: int) -> np.ndarray:
        """Rows whose profile has changed since they were last taken, for a copy that is kept elsewhere."""
        rows = np.flatnonzero(~self._mirrored[: len(self.shard)])[:most]
        self._mirrored[rows] = True
        return rows

    def outdate_profiles(self) -> None:
        self._mirrored[: len(self.shard)] = False

    def segments(self, rows: np.ndarray | None = None) -> np.ndarray:
        places = self.tracked["places"].records["segment"]
        return (places if rows is None else places[rows]) + np.int16(NO_SEGMENT)

    def _place(self, rows: np.ndarray, old: SegmentModel | None, cause: str) -> Moves | None:
        """Put subscribers in the segments that their LRFMP gives. Those on a border stay where they are."""
        assert self.segment_model
        segments = self.segment_model.assign(self.shard.lrfmp_to_segment(rows), self.segments(rows))
        return self.move(rows, segments, self.shard.latest_days(rows), old, cause)

    def move(
        self,
        rows: np.ndarray,
        segments: np.ndarray,
        days: np.ndarray,
        old: SegmentModel | None = None,
        cause: str = "subscriber",
    ) -> Moves | None:
        """Announce each of `segments` that differs from the subscriber's present one."""
        assert self.segment_model
        before = self.segments(rows)
        moved = np.flatnonzero(before != segments)
        if len(moved) == 0:
            return None
        number, new = self._take_numbers(len(moved)), self.segment_model
        moves = Moves(rows[moved], before[moved], segments[moved], days[moved], cause, number)
        self.tracked["places"].set(moves.rows, segment=moves.after - NO_SEGMENT)
        self._outputs.segment_changes.append(outputs.segment_changes(self.shard, moves, old or new, new))
        return moves

    def profiles(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        """Of all who have one, unless rows are given. Their attributes come last."""
        if rows is None and len(listed := self.shard.listed()) < len(self.shard):
            rows = listed
        frame = self._own_columns(rows)
        named = self.shard.attributes(rows)
        return frame.hstack(named.rename(lambda name: f"attributes.{name}" if name in frame.columns else name))

    def _own_columns(self, rows: np.ndarray | None) -> pl.DataFrame:
        segments, frame = self.segments(rows), self.shard.profiles(rows)
        return frame.hstack(
            [
                pl.Series("segment", segments).replace(NO_SEGMENT, None),
                group_labels(self.segment_model, "name", segments, frame["length"]).alias("segment_name"),
                *self.scores.columns(np.arange(len(self.shard)) if rows is None else rows),
                self.suggested_genres(rows),
            ]
        )

    def suggested_genres(self, rows: np.ndarray | None = None) -> pl.Series:
        rented = self.shard.rented(rows if self.shard.service is Service.VOD else np.zeros(0, np.int64))
        return self.genre_model.suggest(rented, self.segments(rows))

    def cover_new_rows(self) -> None:
        self._unscored, self._mirrored = (grown(flags, len(self.shard)) for flags in (self._unscored, self._mirrored))
        for columns in self.tracked.values():
            columns.cover(len(self.shard))
        if self.triggers:
            self.triggers.cover(len(self.shard))

    def _announce(self, alerts: np.ndarray) -> np.ndarray | None:
        """Returns the risks that the alerts carry."""
        if len(alerts) == 0:
            return None
        scores = self.scores.of_alerts(alerts)
        self._outputs.churn_alerts.append(outputs.churn_alerts(self.shard, alerts, scores))
        return None if scores is None else scores.risk

    def _place_all(self, old: SegmentModel | None, cause: str) -> None:
        if self.segment_model:
            moves = self._place(np.arange(len(self.shard)), old, cause)
            if moves and self.triggers:
                self.triggers.note_moves(moves, self.segment_model)

    def _take_numbers(self, count: int) -> int:
        self.counters["numbered"] += count
        return self.counters["numbered"] - count


def _suggestions(model: GenreModel) -> dict[str, object]:
    """All that `suggest` depends on; the counts beside it change with every rental."""
    return {
        name: (group.favourites, {(rule.antecedent, rule.consequent) for rule in group.rules})
        for name, group in model.groups.items()
    }
