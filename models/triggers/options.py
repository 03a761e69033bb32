"""Settings for retention triggers."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.options import FILE_ONLY
from ebbwatch.models.segments.options import Label

NO_ACTION, CANCEL = "none", "cancel"
"""The actions of a hold-out's trigger, and of a cancellation."""

MOST_RULES, MOST_VARIANTS, MOST_DAYS = 200, 20, 3650
DEFAULT_WINDOW_DAYS = 30
"""For how long after a trigger its results are counted."""


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _as_variants(value: Any) -> Any:
    """`{ sms = 3, call = 1 }` is short for a list of variants."""
    return [{"action": key, "weight": weight} for key, weight in value.items()] if isinstance(value, dict) else value


class Variant(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    action: Label
    weight: float = Field(1, gt=0, le=1e9)


Type = Literal["at_risk", "churned", "reactivated", "high_risk", "segment_move", "inactive", "new"]
Segments = Annotated[list[Annotated[Label, BeforeValidator(_as_text)]], BeforeValidator(_listed), Field(min_length=1)]
Variants = Annotated[list[Variant], BeforeValidator(_as_variants), Field(min_length=1, max_length=MOST_VARIANTS)]
Share = Annotated[float, Field(ge=0, le=1)]
Money = Annotated[float, Field(ge=0)]
Days = Annotated[int, Field(ge=1, le=MOST_DAYS)]


class TriggerRule(BaseModel):
    """Every condition that is given must hold. A segment is given by its id or its name."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    type: Annotated[list[Type], BeforeValidator(_listed), Field(min_length=1)]
    action: Label | None = None
    variants: Variants | None = None
    name: Label | None = None
    days: Days | None = None
    service: Service | None = None
    segment: Segments | None = None
    from_segment: Segments | None = None
    min_risk: Share | None = None
    max_risk: Share | None = None
    min_value: Money | None = None
    max_value: Money | None = None
    where: str | None = None
    repeat_after_days: Annotated[int, Field(ge=0, le=MOST_DAYS)] = 90
    max_per_day: Annotated[int, Field(ge=1)] | None = None

    @property
    def weights(self) -> dict[str, float]:
        """By action."""
        return {self.action: 1} if self.action else {each.action: each.weight for each in self.variants or ()}

    @property
    def label(self) -> str:
        """Rules with one label count as one rule: for repeats, for the daily limit and in the results."""
        return self.name or "/".join(self.weights)

    @field_validator("where")
    @classmethod
    def _is_a_condition(cls, where: str) -> str:
        from ebbwatch.models.sql import Expression  # slow to import, and few files need it

        try:
            Expression(where)
        except InputError as error:
            raise ValueError(str(error)) from None
        return where

    @model_validator(mode="after")
    def _has_actions(self) -> Self:
        if bool(self.action) == bool(self.variants):
            raise ValueError("give either action or variants")
        if len(self.weights) < len(self.variants or ()):
            raise ValueError("two variants have the same action; make them differ")
        if reserved := self.weights.keys() & {NO_ACTION, CANCEL}:
            raise ValueError(f"the action {min(reserved)!r} is Ebbwatch's own; choose another word")
        return self

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if self.from_segment and self.type != ["segment_move"]:
            raise ValueError('from_segment needs type = "segment_move", and no other type')
        if ("inactive" in self.type) != bool(self.days):
            raise ValueError('type = "inactive" and days need each other')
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
    cool_down_days: int = Field(7, ge=1, le=MOST_DAYS, description="Least time between a subscriber's triggers.")
    hold_out: float = Field(
        0,
        ge=0,
        le=1,
        title="SHARE",
        description="Share of subscribers whose triggers say not to contact them.",
    )
    brake_floor: int = Field(100, ge=0, description="A wave must exceed this size to count as unusually large.")

    @property
    def daily_limits(self) -> dict[str, int]:
        """By the label of each rule that has one."""
        return {rule.label: rule.max_per_day for rule in self.triggers if rule.max_per_day}

    @field_validator("triggers")
    @classmethod
    def _told_apart(cls, rules: list[TriggerRule]) -> list[TriggerRule]:
        names = [rule.name for rule in rules if rule.name]
        if len(set(names)) < len(names):
            raise ValueError("two rules are given the same name; make the names differ")
        if len({(rule.label, rule.max_per_day) for rule in rules}) > len({rule.label for rule in rules}):
            raise ValueError("two rules with one action differ in max_per_day; give each a name")
        return rules
