"""Settings for retention triggers."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.options import FILE_ONLY
from ebbwatch.models.segments.options import Label

NO_ACTION, CANCEL = "none", "cancel"
"""The actions of a hold-out's trigger, and of a cancellation."""

MOST_RULES = 200


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Type = Literal["at_risk", "churned", "reactivated", "high_risk", "segment_move"]
Segments = Annotated[list[Annotated[Label, BeforeValidator(_as_text)]], BeforeValidator(_listed), Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Money = Annotated[float, Field(ge=0)]


class TriggerRule(BaseModel):
    """Every condition that is given must hold. A segment is given by its id or its name."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    action: Label
    type: Annotated[list[Type], BeforeValidator(_listed), Field(min_length=1)]
    name: Label | None = None
    service: Service | None = None
    segment: Segments | None = None
    from_segment: Segments | None = None
    min_risk: Share | None = None
    max_risk: Share | None = None
    min_value: Money | None = None
    max_value: Money | None = None

    @property
    def label(self) -> str:
        return self.name or self.action

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if self.action in (NO_ACTION, CANCEL):
            raise ValueError(f"the action {self.action!r} is Ebbwatch's own; choose another word")
        if self.from_segment and self.type != ["segment_move"]:
            raise ValueError('from_segment needs type = "segment_move", and no other type')
        for name in ("risk", "value"):
            low, high = getattr(self, f"min_{name}"), getattr(self, f"max_{name}")
            if None not in (low, high) and low > high:
                raise ValueError(f"min_{name} is above max_{name}, so the rule could never match")
        return self


DEFAULT_RULES = (
    TriggerRule(type=["churned"], action="win_back"),
    TriggerRule(type=["at_risk"], action="retention_offer"),
    TriggerRule(type=["reactivated"], action="welcome_back"),
    TriggerRule(type=["high_risk"], action="check_in"),
    TriggerRule(type=["segment_move"], segment=["lapsed high consuming", "fading loyal"], action="remind"),
)


class TriggerOptions(BaseModel):
    triggers: Annotated[list[TriggerRule], FILE_ONLY] = Field(
        default_factory=lambda: list(DEFAULT_RULES),
        max_length=MOST_RULES,
        description="Rules for retention triggers. The first that matches names the action.",
    )
    cool_down_days: int = Field(90, ge=1, le=3650, description="Least time between a subscriber's triggers.")
    hold_out: float = Field(
        0,
        ge=0,
        le=1,
        title="SHARE",
        description="Share of subscribers whose triggers say not to contact them.",
    )
    brake_floor: int = Field(100, ge=0, description="A wave of up to so many triggers never needs approval.")

    @field_validator("triggers")
    @classmethod
    def _named_once(cls, rules: list[TriggerRule]) -> list[TriggerRule]:
        names = [rule.name for rule in rules if rule.name]
        if len(set(names)) < len(names):
            raise ValueError("two rules are given the same name; make the names differ")
        return rules
