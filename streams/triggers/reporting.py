"""Keeps a shard's `TriggerReport` current. The figures that take a pass over the shard are seldom renewed."""

from dataclasses import replace

from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.triggers import brake
from ebbwatch.models.triggers.arms import Arm
from ebbwatch.models.triggers.eligibility import Cases, Eligibility
from ebbwatch.models.triggers.matching import unknown_columns
from ebbwatch.models.triggers.options import DEFAULT_WINDOW_DAYS, TriggerOptions
from ebbwatch.models.triggers.report import ArmTally, TriggerReport
from ebbwatch.models.triggers.tallies import tallies_of, with_unfinished


class Reporter:
    def __init__(self, journal: Journal, last: TriggerReport | None) -> None:
        self._shard, self._book, self._checkpoint = journal.engine.shard, journal.triggers, journal.checkpoint
        self._engine, self.report = journal.engine, last
        self.read_through = -1  # the control topic's position at the last barrier that was passed
        self.judged_at: int | None = None  # and its position when the candidates were last judged
        self._past_alerts: list[int] = []
        self._tallies: list[ArmTally] = []
        self._unknown: list[str] | None = None
        self._sent_here = 0  # since the restore; any other change in the number of triggers calls for a survey
        self._surveyed: tuple[int, ...] = ()

    def survey_is_due(self, last_load: int) -> bool:
        return self._surveyed != self._survey_stamp(last_load)

    def survey(self, last_load: int, options: TriggerOptions) -> None:
        """After each close, erasure and load. `last_load` is the control topic's offset of the last that ended."""
        if self.survey_is_due(last_load):
            self._surveyed = self._survey_stamp(last_load)
            self._past_alerts = brake.past_alerts(self._shard, self._book.horizon)
            self._tallies = tallies_of(self._shard, self._book.sent, DEFAULT_WINDOW_DAYS)
            self._unknown = sorted(unknown_columns(options.triggers, self._engine)) if len(self._shard) else None

    def _survey_stamp(self, last_load: int) -> tuple[int, ...]:
        load_read, others = min(last_load + 1, self.read_through), len(self._book.sent) - self._sent_here
        return self._shard.as_of, self._checkpoint.erasures_offset, load_read, others

    def note_sent(self, sent: dict[Arm, int]) -> None:
        self._tallies = with_unfinished(self._tallies, sent)
        self._sent_here += sum(sent.values())

    def count(self, cases: Cases, options: TriggerOptions) -> TriggerReport:
        ready, sent = cases.that_are(Eligibility.READY).records, self._book.sent
        revealed = cases.that_are(Eligibility.NEEDS_APPROVAL).records
        self.report = TriggerReport(
            broadcast_offset=self._checkpoint.broadcast_offset,
            read_through=self.read_through,
            ready=brake.sizes_of(ready),
            sent=self._checkpoint.waves,
            past_alerts=self._past_alerts,
            subscribers=len(self._shard),
            floor=options.brake_floor,
            pending=len(ready) + len(revealed),
            hold_out=options.hold_out,
            groups=sent.groups,
            revealed=brake.revealed_in(revealed),
            cooling_down=self._book.candidates.count_asleep(self._book.now),
            total=len(sent),
            expired=self._checkpoint.expired_triggers,
            tallies=self._tallies,
            unknown_columns=self._unknown,
            judged_at=self.judged_at,
        )
        return self.report

    def current(self) -> TriggerReport | None:
        """Returns change the groups between one count and the next."""
        if self.report and self.report.groups != (groups := self._book.sent.groups):
            self.report = replace(self.report, groups=groups)
        return self.report
