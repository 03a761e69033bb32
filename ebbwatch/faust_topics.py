"""Ebbwatch's outputs as typed Faust topics, for agents of your own."""

from functools import cached_property
from typing import Any

import faust
from faust.types import ProcessingGuarantee
from pydantic import TypeAdapter

from ebbwatch.models.errors import InputError
from ebbwatch.models.messages import Cancellation, ChurnAlert, RiskAlert, SegmentChange, Trigger

__all__ = ["Cancellation", "ChurnAlert", "OutputTopics", "RiskAlert", "SegmentChange", "Trigger"]


class OutputTopics:
    """Each topic's key is the subscriber's id, and its values are of the type that its name says."""

    def __init__(self, app: faust.App, namespace: str = "ebbwatch") -> None:
        if ProcessingGuarantee(app.conf.processing_guarantee) is not ProcessingGuarantee.EXACTLY_ONCE:
            raise InputError(
                'give the Faust app processing_guarantee="exactly_once". Faust reads committed records only then; '
                "otherwise your agents would also get outputs that a crashed worker never committed."
            )
        self._app, self._namespace = app, namespace

    @cached_property
    def churn_alerts(self) -> faust.TopicT:
        return self._topic("churn-alerts", ChurnAlert)

    @cached_property
    def segment_changes(self) -> faust.TopicT:
        return self._topic("segment-changes", SegmentChange)

    @cached_property
    def risk_alerts(self) -> faust.TopicT:
        return self._topic("risk-alerts", RiskAlert)

    @cached_property
    def retention_triggers(self) -> faust.TopicT:
        """Its values are `Trigger` and `Cancellation`."""
        return self._topic("retention-triggers", Trigger | Cancellation)

    def _topic(self, name: str, value_type: Any) -> faust.TopicT:
        return self._app.topic(f"{self._namespace}.{name}", schema=_OutputSchema(value_type))


class _OutputSchema(faust.Schema):
    def __init__(self, value_type: Any) -> None:
        super().__init__(key_type=str, key_serializer="raw")
        self._values: TypeAdapter[Any] = TypeAdapter(value_type)

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return self._values.validate_json(message.value)
