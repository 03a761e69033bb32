"""Starts the command line, as `ebbwatch` or as `python -m streams`."""

import gc
import sys
from pathlib import Path


def launch() -> None:
    # Python searches the script's folder first, and python-sat installs a `models.py` there.
    sys.path[:] = [entry for entry in sys.path if not Path(entry, "models.py").is_file()]
    gc.set_threshold(20_000)  # nearly all objects come from imports, and searching them frees nothing
    from streams.cli.main import main

    try:
        main()
    finally:
        gc.freeze()  # spares a last search at exit


if __name__ == "__main__":
    launch()
