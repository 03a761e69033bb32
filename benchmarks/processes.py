"""Processes under measurement."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from benchmarks.cores import BROKER_CORE, ENGINE_CORE, pinned
from tests.support.servers import run_checked

EBBWATCH = str(Path(sys.executable).with_name("ebbwatch"))
STALL_SECONDS = 120


def seconds_of(command: Sequence[object]) -> float:
    return timed_output(command)[0]


def timed_output(command: Sequence[object]) -> tuple[float, str]:
    """Seconds from start to finish, on two cores, and what it printed."""
    with pinned(BROKER_CORE, ENGINE_CORE):
        start = time.monotonic()
        output = run_checked([*map(str, command)], timeout=3600)
        return time.monotonic() - start, output


class Process:
    """Runs on one core, in `folder`, until it is killed."""

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        variables: dict[str, str] | None = None,
        core: int = ENGINE_CORE,
    ) -> None:
        self._log = folder / "output.log"
        with pinned(core), self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=os.environ | (variables or {}),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    @property
    def failed(self) -> bool:
        return bool(self._process.poll())

    @property
    def last_output(self) -> str:
        return self._log.read_text(errors="replace")[-4000:]

    @property
    def peak_megabytes(self) -> float | None:
        return self._megabytes("VmHWM")

    @property
    def resident_megabytes(self) -> float | None:
        return self._megabytes("VmRSS")

    @property
    def private_megabytes(self) -> float | None:
        """Resident, less the pages of files, which the system can take back."""
        return self._megabytes("RssAnon")

    @property
    def nameless_file_megabytes(self) -> float:
        """The disk space of the open files that have no name."""
        files = {}
        for descriptor in Path(f"/proc/{self._process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                if (found := descriptor.stat()).st_nlink == 0:
                    files[found.st_ino] = found.st_blocks * 512
        return sum(files.values()) / 1e6

    @property
    def processor_seconds(self) -> float:
        user, system = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def _megabytes(self, name: str) -> float | None:
        status = Path(f"/proc/{self._process.pid}/status")
        found = status.exists() and re.search(rf"{name}:\s*(\d+)", status.read_text())
        return int(found[1]) * 1024 / 1e6 if found else None

    def tell(self, line: str) -> None:
        assert self._process.stdin
        os.write(self._process.stdin.fileno(), f"{line}\n".encode())

    def wait_to_hear(self, line: str, patience_seconds: float = STALL_SECONDS) -> None:
        deadline = time.monotonic() + patience_seconds
        while line.encode() not in self._log.read_bytes():
            if self.failed or time.monotonic() > deadline:
                raise RuntimeError(f"no {line!r} came:\n{self.last_output}")
            time.sleep(0.01)

    def end_by(self, signal: int) -> None:
        self._process.send_signal(signal)
        self._process.wait()

    def kill(self) -> None:
        self._process.kill()
        self._process.communicate()
