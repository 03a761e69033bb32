"""`ebbwatch` with its wall clock moved: `python -m tests.support.shifted SECONDS COMMAND...`.

In place of the seconds it takes the file of a `MovedClock`.
"""

import mmap
import os
import struct
import sys
import time

real_time = time.time


def shifted_to(moment):
    """The program whose clock reads `moment` now, and runs on from there."""
    return [sys.executable, "-m", __name__, str(moment.timestamp() - real_time())]


class MovedClock:
    """A wall clock that several processes share. It runs on from wherever it is put."""

    def __init__(self, path):
        with open(path, "a+b") as file:
            file.truncate(8)
            self._shift = mmap.mmap(file.fileno(), 8)
        self.program = [sys.executable, "-m", __name__, str(path)]

    def move_to(self, moment):
        struct.pack_into("d", self._shift, 0, moment.timestamp() - real_time())

    def __call__(self):
        return real_time() + struct.unpack_from("d", self._shift)[0]


if __name__ == "__main__":
    shift = sys.argv.pop(1)
    time.time = MovedClock(shift) if os.path.exists(shift) else lambda: real_time() + float(shift)

    from ebbwatch.__main__ import launch

    launch()
