"""The fields of the inputs, declared once. The JSON scanner, the file readers and docs/schemas follow from here.

No record is ever an instance of these types: `check` applies their rules to whole columns.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ebbwatch.models.events.causes import MAX_ATTRIBUTES, MAX_GENRES, MAX_ID_BYTES, MAX_MONEY, MAX_QUANTITY, Cause
from ebbwatch.models.events.kinds import Service

TEXT, WHOLE, FRACTION, TRUTH, LIST, NESTED = 1, 2, 4, 8, 16, 32  # the types of JSON, as bits
SCALAR = TEXT | WHOLE | FRACTION

Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_BYTES)]
Money = Annotated[float, Field(ge=-MAX_MONEY, le=MAX_MONEY)]
Count = Annotated[int, Field(ge=0)]


@dataclass(frozen=True)
class Read:
    """Marks a field that is checked as a column."""

    types: int  # that it may have in JSON, besides null
    cause: Cause  # if it has another


class Message(BaseModel):
    model_config = ConfigDict(defer_build=True, protected_namespaces=())


class Input(Message):
    subscriber_id: Annotated[Id | int, Read(TEXT | WHOLE, Cause.BAD_ID)] = Field(
        description="Text: 007 is not 7. An integer is read as its digits."
    )
    time: Annotated[str | float, Read(SCALAR, Cause.BAD_TIME)] = Field(
        description="An ISO 8601 date or date-time, or Unix seconds or milliseconds."
    )


class Event(Input):
    event_id: Annotated[str | int | None, Read(SCALAR, Cause.BAD_EVENT_ID)] = Field(
        None, description="Equal subscriber, kind and id count once."
    )
    revision: Annotated[Count | str | None, Read(SCALAR, Cause.BAD_REVISION)] = Field(
        None, description="A number or a time. The highest of an event's counts."
    )
    void: Annotated[bool | None, Read(TRUTH | TEXT | WHOLE, Cause.BAD_VOID)] = Field(
        None, description="True withdraws the event with this id, up to this revision."
    )


class Rental(Event):
    """One rental on a set-top box. Unknown fields are ignored."""

    price: Annotated[Money | None, Read(SCALAR, Cause.BAD_MONEY)] = Field(
        None, description="A negative price is a refund."
    )
    genres: Annotated[
        Annotated[list[str], Field(max_length=MAX_GENRES)] | None, Read(TEXT | LIST, Cause.BAD_GENRES)
    ] = None
    content_id: str | None = None
    platform: str | None = None


class UsageEvent(Event):
    """One call, SMS, data session or recharge of a prepaid subscriber. Unknown fields are ignored."""

    kind: Annotated[str | None, Read(TEXT | WHOLE, Cause.BAD_KIND)] = Field(
        None, description="call, sms, data, recharge or refund, in any case. Default: usage."
    )
    quantity: Annotated[Annotated[float, Field(ge=0, le=MAX_QUANTITY)] | None, Read(SCALAR, Cause.BAD_QUANTITY)] = (
        Field(1, description="0 is no usage.")
    )
    amount: Annotated[Money | None, Read(SCALAR, Cause.BAD_MONEY)] = Field(
        None, description="A recharge's value, negative for a refund; or a call's charge."
    )
    direction: Annotated[str | None, Read(TEXT, Cause.BAD_DIRECTION)] = Field(
        "out", description="out or in. What is received is no usage."
    )


class Account(Input):
    """Who holds an id from a time on, and what is known of them. Unknown fields are ignored."""

    service: Annotated[Literal["vod", "prepaid", "both"] | None, Read(TEXT, Cause.BAD_SERVICE)] = "both"
    status: Annotated[Literal["activated", "terminated", "excluded"] | None, Read(TEXT, Cause.BAD_STATUS)] = None
    previous_id: Annotated[Id | int | None, Read(TEXT | WHOLE, Cause.BAD_ID)] = Field(
        None, description="The id that this one replaces, in a change of SIM."
    )
    attributes: Annotated[dict[str, str | float | bool | None], Field(max_length=MAX_ATTRIBUTES)] | None = Field(
        None, description="For each name the latest value holds."
    )


def _read_of(message: type[Message]) -> dict[str, Read]:
    fields = message.model_fields.items()
    return {name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Read)}


FIELDS = {Service.VOD: tuple(_read_of(Rental)), Service.PREPAID: tuple(_read_of(UsageEvent))}
ACCOUNT_FIELDS = tuple(_read_of(Account))
READ = _read_of(Rental) | _read_of(UsageEvent) | _read_of(Account)
