"""Starts the command line, as `ebbwatch` or as `python -m ebbwatch`."""

import gc


def launch() -> None:
    gc.set_threshold(20_000, 100)  # nearly all objects come from imports, and searching them frees nothing
    from ebbwatch.streams.cli.main import main

    try:
        main()
    finally:
        gc.freeze()  # spares a last search at exit


if __name__ == "__main__":
    launch()
