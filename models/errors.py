"""Errors whose message is written for the user. The command line prints them as one line."""


class EbbwatchError(Exception):
    """A failure that the user can act on."""

    exit_status = 1


class InputError(EbbwatchError):
    """Bad usage, or input that cannot be read."""

    exit_status = 2


class DamagedState(EbbwatchError):
    def __init__(self, why: str) -> None:
        super().__init__(f"stored state is damaged: {why}")


class NotEnoughData(EbbwatchError):
    """The data cannot support a model; the message says why in plain words."""


def require_format(what: str, found: int, known: int) -> None:
    """Refuse stored data that a later release wrote."""
    if found > known:
        raise EbbwatchError(
            f"{what} has format version {found}, and this release reads up to {known}. Upgrade Ebbwatch."
        )
