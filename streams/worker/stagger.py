"""Spaces out a chore that all shards come to at once. Done together, it would hold up every shard's alerts."""

_GAP_SECONDS, _LONGEST_SECONDS = 0.05, 0.5


class Stagger:
    """Gives moments that are a gap apart, or as near to that as a short wait allows."""

    def __init__(self) -> None:
        self._free_at = 0.0

    def moment(self, now: float) -> float:
        moment = min(max(now, self._free_at), now + _LONGEST_SECONDS)
        self._free_at = moment + _GAP_SECONDS
        return moment
