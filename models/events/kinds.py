"""The two services and the kinds of event."""

from enum import IntEnum, StrEnum


class Service(StrEnum):
    VOD = "vod"
    PREPAID = "prepaid"


INPUT_NAMES = {Service.VOD: "rentals", Service.PREPAID: "usage"}
"""What each service's events are called in options, files and topics."""


class Kind(IntEnum):
    RENTAL = 0
    CALL = 1
    SMS = 2
    DATA = 3
    RECHARGE = 4
    OTHER = 5  # usage of no stated kind


FIELDS = {
    Service.VOD: ("subscriber_id", "time", "event_id", "price", "genres"),
    Service.PREPAID: ("subscriber_id", "time", "event_id", "amount", "kind", "quantity", "direction"),
}
"""The fields that the engine reads. Others, such as `content_id` and `platform`, pass unread."""
