"""`ebbwatch` with its wall clock moved: `python -m tests.support.shifted SECONDS COMMAND...`."""

import sys
import time


def shifted_to(moment):
    """The program whose clock reads `moment` now, and runs on from there."""
    return [sys.executable, "-m", __name__, str(moment.timestamp() - time.time())]


if __name__ == "__main__":
    real_time, shift = time.time, float(sys.argv.pop(1))
    time.time = lambda: real_time() + shift

    from ebbwatch.__main__ import launch

    launch()
