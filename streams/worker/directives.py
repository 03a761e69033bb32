"""Brings one shard's engine in line with the control board: erasures, the as-of day and the models."""

from ebbwatch.models.calendar import last_closed_month, last_day_of
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.genres.model import GenreModel
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.streams.memory import trim_memory
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace


class Follower:
    """The journal's notes record which orders were followed, by their offsets on the board.

    `has_erasures` and `has_orders` copy what they find, so that the work can go on in a thread.
    """

    def __init__(self, namespace: Namespace, service: Service, number: int, journal: Journal) -> None:
        self._board, self._folder, self._number = namespace.control, folders.orders(service), number
        self._engine, self._notes = journal.engine, journal.notes

    @property
    def has_erasures(self) -> bool:
        self._erasures_at = self._board.changed_at(folders.ERASURES)
        if self._erasures_at <= self._notes.get("erasures", -1):
            return False
        self._erasures = self._board.values(folders.ERASURES)
        return True

    def erase(self) -> None:
        self._engine.forget({int(hashed, 16): second for hashed, second in self._erasures.items()})
        self._notes["erasures"] = self._erasures_at

    @property
    def has_orders(self) -> bool:
        """A close waits until the shard has read every event that was routed before it."""
        self._orders_at = max(self._board.changed_at(self._folder), self._notes.get("erasures", -1))
        if self._orders_at <= self._notes.get("orders", -1):
            return False
        self._orders = self._board.entries(self._folder)
        closed = self._orders.get("closed")
        return closed is None or self._notes["offset"] >= closed.value["after"][self._number]

    def follow(self, today: int) -> None:
        engine, followed = self._engine, self._notes.get("orders", -1)
        new = {name: entry.value for name, entry in self._orders.items() if entry.offset > followed}
        if "closed" in new:
            trim_memory()  # a first close needs more memory than anything else
            engine.close(day := new["closed"]["day"])
            if day != last_day_of(last_closed_month(day)):  # a month's close has enough to do
                engine.seal(today)
        if "segments" in new:
            engine.use_segments(SegmentModel.from_dict(new["segments"]))
        if "genres" in new:
            engine.use_genres(GenreModel.from_dict(new["genres"]))
        if "risk" in new:
            engine.use_risk(RiskModel.from_dict(new["risk"]) if new["risk"] else None)
        self._notes["orders"] = self._orders_at
