"""A namespace's risk models: the one that serves, the one before it, and how the last training ended."""

from typing import Any

from ebbwatch.models.calendar import date_of, last_closed_month
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.risk.fit import MAX_SUBSCRIBERS
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.changelog import read_engine
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import as_of_day
from ebbwatch.streams.store.records import TrainingOutcome


class RiskModels:
    """Reads one service's records in the control topic, and makes the changes to them.

    Whoever chooses a model, or fails to train one, settles the month: workers do not train for it again.
    """

    def __init__(self, namespace: Namespace, service: Service) -> None:
        self._namespace, self._control, self.service = namespace, namespace.control, service
        self._serving, self._previous = folders.risk_model(service), folders.previous_risk_model(service)
        self._outcome = folders.training_outcome(service)

    @property
    def serving(self) -> dict[str, Any] | None:
        return self._control.get(self._serving) or None

    @property
    def outcome(self) -> TrainingOutcome | None:
        return self._control.get(self._outcome)

    @property
    def changed_at(self) -> int:
        return self._control.changed_at(folders.training(self.service))

    @property
    def closed_month(self) -> int:
        return last_closed_month(as_of_day(self._namespace, self.service))

    def described(self) -> dict[str, Any]:
        return {
            "serving": _described(self.serving),
            "previous": _described(self._control.get(self._previous) or None),
            "outcome": self.outcome and self.outcome.text,
        }

    def noting(self, text: str, month: int | None, events: int | None = None) -> Changes:
        return {self._outcome: TrainingOutcome(text, month, events)}

    def publishing(self, model: dict[str, Any], how: str, month: int) -> Changes:
        serving = self.serving
        changes = self.noting(f"{model['version']} {how}", month)
        if serving and serving["version"] == model["version"]:
            return changes
        return changes | {self._previous: serving or False, self._serving: model}

    async def publish(self, model: RiskModel, how: str) -> None:
        """A person's choice, which needs no test."""
        await self._control.sync()
        month = max(self.closed_month, last_closed_month(model.trained_through))
        await self._control.put(self.publishing(model.to_dict(), how, month))

    @property
    def can_roll_back(self) -> bool:
        return self._control.get(self._previous) is not None

    async def roll_back(self) -> str:
        """The rejected model is dropped, so a second rollback cannot bring it back."""
        previous, rejected = self._control.get(self._previous), self._control.get(self._serving)
        assert rejected
        text = f"{rejected['version']} was rolled back to {previous['version'] if previous else 'no model'}"
        month = max(self.closed_month, last_closed_month(rejected["trained_through"]))
        await self._control.put(self.noting(text, month) | {self._serving: previous, self._previous: None})
        return text


def _described(model: dict[str, Any] | None) -> dict[str, Any] | None:
    if not model:
        return None
    return {
        "version": model["version"],
        "trained_through": date_of(model["trained_through"]).isoformat(),
        "high_risk": model["high_risk"],
        "auc": model["evaluation"]["model"]["auc"],
    }


async def training_shards(namespace: Namespace, service: Service) -> list[Engine]:
    """Copies of as few shards as hold the most that training uses. Each shard is a uniform sample."""
    engines: list[Engine] = []
    for number in range(namespace.shards):
        engine = await read_engine(namespace, service, number)
        if engine and len(engine.shard) and engine.shard.as_of != NO_DAY:
            engines.append(engine)
        if sum(len(engine.shard) for engine in engines) >= MAX_SUBSCRIBERS:
            break
    return engines
