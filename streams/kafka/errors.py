"""What can go wrong with a request, and what Kafka's error codes mean for the caller."""

from aiokafka import errors

from ebbwatch.models.errors import EbbwatchError

# The codes that Kafka 4.3's own client tries again. aiokafka's table differs, and ends at 72.
_RETRIABLE = frozenset({2, 3, 5, 6, 7, 9, 13, 14, 15, 16, 19, 20, 41, 51, 56, 70, 71, 72, 74, 75, 78, 80, 83, 84})
_RETRIABLE |= {88, 89, 100, 103, 106}
FENCED = (47, 49, 90)  # an old epoch, a transactional id that has expired, and an old epoch again in newer brokers
_DENIED = {29: "topic", 30: "group", 31: "cluster", 53: "transactional id"}


class BrokerError(EbbwatchError):
    """Kafka cannot be reached, or refused a request. A later try may succeed."""


class Fenced(BrokerError):
    """This process no longer holds its transactional id."""


class NotAllowed(EbbwatchError):
    """Kafka's access control denied a request. Only an administrator can mend that."""

    def __init__(self, right: str, resource: str) -> None:
        super().__init__(f"Kafka denies this account the right {right} on the {resource}. Grant it in the ACLs.")


class TopicLost(EbbwatchError):
    """A topic that was in use has been deleted, or made again."""

    def __init__(self, what_happened: str) -> None:
        super().__init__(f"{what_happened}. Work stops until you run `ebbwatch recover`.")


def check(code: int, subject: object, right: str = "Describe") -> None:
    """Raise what an answer's error code stands for. `right` is the ACL operation that the request needs."""
    if not code:
        return
    if code in FENCED:
        raise Fenced(f"the transactional id for {subject} has been taken over, or has expired")
    if code in _DENIED:
        raise NotAllowed(right, f"{_DENIED[code]} {subject}")
    error = errors.for_code(code)(f"{subject} (error {code})")
    error.retriable = code in _RETRIABLE
    raise error
