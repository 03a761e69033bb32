"""The rows of a shard that Redis has yet to be given."""

import numpy as np


class Backlog:
    """The newest go first, so a subscriber's own event never waits behind the refill that follows a close."""

    def __init__(self) -> None:
        self._stack: list[np.ndarray] = []

    def __len__(self) -> int:
        return sum(map(len, self._stack))

    def fill(self, shard_size: int) -> None:
        """Everyone, from where the last refill had come to: so refills that overlap still reach the end."""
        reached = int(self._stack[0][0]) if self._stack else 0
        self._stack = [np.roll(np.arange(shard_size), -reached)] if shard_size else []

    def push(self, rows: np.ndarray, shard_size: int) -> None:
        """Rows may wait more than once, but never so often that writing everyone would be much less work."""
        if len(rows) == shard_size or len(self) > 2 * shard_size:
            self.fill(shard_size)
        if 0 < len(rows) < shard_size:
            self._stack.append(rows)

    def pop(self, most: int) -> np.ndarray:
        taken = [np.zeros(0, np.int64)]
        while self._stack and most:
            rows = self._stack.pop()
            taken.append(rows[:most])
            if len(rows) > most:
                self._stack.append(rows[most:])
            most -= len(taken[-1])
        return np.unique(np.concatenate(taken))
