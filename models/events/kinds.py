"""The two services and the kinds of event."""

from enum import Enum, IntEnum, StrEnum, auto

import numpy as np


class Service(StrEnum):
    VOD = "vod"
    PREPAID = "prepaid"


INPUT_NAMES = {Service.VOD: "rentals", Service.PREPAID: "usage"}
"""What each service's events are called in options, files and topics."""


class Role(Enum):
    PURCHASE = auto()  # feeds LRFMP
    USAGE = auto()  # feeds the churn definition, if it is outgoing and has a quantity
    REFUND = auto()  # comes off the spend
    ACCOUNT = auto()  # says who holds the id, or describes them


class Kind(IntEnum):
    """Each kind has a number, which is stored, and its roles."""

    roles: tuple[Role, ...]

    def __new__(cls, number: int, *roles: Role) -> "Kind":
        kind = int.__new__(cls, number)
        kind._value_, kind.roles = number, roles
        return kind

    RENTAL = 0, Role.PURCHASE, Role.USAGE
    CALL = 1, Role.USAGE
    SMS = 2, Role.USAGE
    DATA = 3, Role.USAGE
    RECHARGE = 4, Role.PURCHASE
    OTHER = 5, Role.USAGE  # of no stated kind
    REFUND = 6, Role.REFUND
    ACTIVATED = 7, Role.ACCOUNT
    TERMINATED = 8, Role.ACCOUNT
    SWITCHED = 9, Role.ACCOUNT
    EXCLUDED = 10, Role.ACCOUNT
    ATTRIBUTE = 11, Role.ACCOUNT


def _with_role(role: Role) -> np.ndarray:
    return np.array([role in kind.roles for kind in Kind])


# Index these by kind, in numpy or in a kernel.
IS_PURCHASE = _with_role(Role.PURCHASE)
IS_USAGE = _with_role(Role.USAGE)
IS_ACCOUNT = _with_role(Role.ACCOUNT)
IS_ACTIVITY = IS_PURCHASE | IS_USAGE
