"""The JSON of every input and output, as types. The schemas in docs/schemas are made from them.

No event is ever an instance: the engine works on columns, and tests hold its outputs to these types.
An output field that the first release lacked has a default, since the topics keep what that release wrote.
"""

from datetime import date, datetime
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import polars as pl
from pydantic import Field

from ebbwatch.models.events.fields import Account, Count, Id, Message, Rental, UsageEvent

Month = Annotated[str, Field(pattern=r"^\d{4}-\d\d$")]
Amount = Annotated[float, Field(ge=0)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Output(Message):
    id: str = Field(description="Unique within the namespace. Treat it as opaque.")
    service: Literal["vod", "prepaid"]
    subscriber_id: Id


class Scored(Message):
    risk: Probability | None = Field(description="The probability of churning before any further usage.")
    risk_90d: Probability | None = Field(None, description="The probability of no usage in the next 90 days.")
    value_90d: Amount | None = Field(None, description="Expected spend in the next 90 days.")
    value_365d: Amount | None = Field(None, description="Expected spend in the next 365 days.")
    value_at_risk: Amount | None = Field(None, description="risk_90d times recent spend: what there is to lose.")
    model_version: str | None = Field(description="Of the risk model.")
    reasons: list[str] = Field(description="Signs of leaving in plain words, the strongest first.")


class ChurnAlert(Scored, Output):
    """A subscriber's status changed in a month; or, with type retracted, an earlier alert no longer holds."""

    type: Literal["at_risk", "churned", "reactivated", "retracted"]
    month: Month
    zero_months: Count = Field(description="Successive closed months without usage.")
    alpha: Count
    beta: Count = Field(description="The longest such run that the subscriber has come back from.")
    retracts: str | None = Field(description="In a retraction, the id of the alert that no longer holds.")


class SegmentChange(Output):
    """A subscriber moved between segments. Null stands for no segment."""

    day: date
    from_: Count | None = Field(alias="from", title="From")
    to: Count | None
    from_name: str | None
    to_name: str | None
    cause: Literal["subscriber", "model"] = Field(description="Which of the two moved.")
    model_version: Count = Field(description="Of the segment model.")


class RiskAlert(Scored, Output):
    """A subscriber is fading, and has much value at risk. It is never retracted."""

    type: Literal["high_risk"]
    day: date
    threshold: Probability = Field(description="The least risk_90d that the model flags.")


class Trigger(Scored, Output):
    """A campaign should act now, unless the subscriber is held out."""

    type: Literal["at_risk", "churned", "reactivated", "high_risk", "segment_move", "inactive", "new"]
    action: str = Field(description="What the rule or its variant names; none for a hold-out.")
    hold_out: bool = Field(description="If true, do not contact the subscriber.")
    rule: str
    sent_at: datetime | None = None
    rests_on: str | None = Field(description="The id of the alert or segment change behind it, if there is one.")
    month: Month | None = Field(description="Of a churn alert.")
    occurred_at: datetime
    expires_at: datetime = Field(description="Do not act on it after this time.")
    status: Literal["unused", "outlier", "churned", "active", "at_risk", "idle"]
    zero_months: Count
    recency: Count | None
    days_silent: Count | None = None
    spend: float | None = Field(None, description="Purchases less refunds.")
    value: float = Field(description="Frequency times Monetary, or 0 without prices.")
    segment: Count | None
    segment_name: str | None
    segment_action: str | None
    from_segment: Count | None = Field(description="Of a segment move.")
    from_segment_name: str | None
    suggested_genres: list[str]
    attributes: dict[str, str | None] = Field({}, description="Of their account. One that they lack is null or absent.")


class Cancellation(Output):
    """An earlier trigger must no longer be acted on."""

    type: Literal["cancelled"]
    action: Literal["cancel"]
    hold_out: bool
    cancels: str = Field(description="The trigger's id.")
    cause: Literal[
        "returned", "retracted", "erased", "do_not_contact", "replaced", "terminated", "switched", "excluded"
    ]


INPUTS: dict[str, list[type[Message]]] = {"rentals": [Rental], "usage": [UsageEvent], "accounts": [Account]}
OUTPUTS: dict[str, list[type[Message]]] = {
    "churn-alerts": [ChurnAlert],
    "segment-changes": [SegmentChange],
    "risk-alerts": [RiskAlert],
    "retention-triggers": [Trigger, Cancellation],
}
"""By the name of their topic and file."""

_COLUMNS: dict[Any, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    date: pl.Date(),
    list[str]: pl.List(pl.String),
}


def column_types(topic_name: str) -> dict[str, pl.DataType]:
    """For reading outputs back, since a column of nulls or of dates does not show its type.

    >>> [column_types("segment-changes")[name] for name in ("from", "day", "cause")]
    [Int64, Date, String]
    """
    fields = {name: field for kind in OUTPUTS[topic_name] for name, field in kind.model_fields.items()}
    return {field.alias or name: _column_type(field.annotation) for name, field in fields.items()}


def _column_type(annotation: Any) -> pl.DataType:
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = get_args(annotation)[0]
    return _COLUMNS.get(annotation, pl.String())
