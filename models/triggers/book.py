"""One shard's triggers, as its engine sees them. The engine only tells; `dispatch` decides and sends."""

import numpy as np
import polars as pl

from ebbwatch.models.events.batch import EVENT
from ebbwatch.models.triggers.candidates import Candidates
from ebbwatch.models.triggers.sent import CancelCause, Sent
from ebbwatch.models.triggers.view import ShardView

NO_ROWS, NO_EVENTS = np.zeros(0, np.int32), np.zeros(0, EVENT)


class TriggerBook:
    def __init__(self, view: ShardView) -> None:
        self.candidates, self.sent = Candidates(view.shard), Sent(view.shard)
        self.note_high_risks, self.note_moves = self.candidates.note_high_risks, self.candidates.note_moves
        self.note_bought_moves = self.candidates.note_bought_moves
        names = ("alert_candidates", "risk_candidates", "move_candidates", "sent_triggers")
        self.marks = dict(zip(names, (*self.candidates.slots, self.sent.marks), strict=True))

    def cover(self, count: int) -> None:
        self.candidates.cover(count)
        self.sent.cover(count)

    def reindex(self) -> None:
        """After the marks were restored, or their rows have moved."""
        self.candidates.reindex()
        self.sent.reindex()

    def follow(
        self,
        alerts: np.ndarray,
        scores: pl.DataFrame | None,
        rows: np.ndarray = NO_ROWS,
        events: np.ndarray = NO_EVENTS,
    ) -> None:
        """Take in one step of the shard: its alerts, and the events behind them with their subscribers.

        Returns come first, so that a late event which also retracts an alert counts as a return.
        """
        for part in (self.sent, self.candidates):
            part.watch(rows, events)
        if len(alerts) == 0:
            return
        if len(retractions := alerts[alerts["retracted"]]):
            self.sent.retract(retractions)
            self.candidates.retract(retractions)
        risk = np.broadcast_to(np.nan, len(alerts)) if scores is None else scores["risk"].to_numpy()
        self.candidates.note_alerts(alerts, risk, rows, events)

    def erase(self, rows: np.ndarray) -> None:
        """Before these subscribers leave the shard."""
        self.sent.cancel(rows, CancelCause.ERASED)

    def take_messages(self) -> list[pl.DataFrame]:
        taken, self.sent.messages = self.sent.messages, []
        return taken
