import errno
import os
import re
from pathlib import Path

import numpy as np
import pytest

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.batch import EVENT, Events
from ebbwatch.models.events.kinds import Kind, Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.memory import trim_memory
from ebbwatch.streams.store.log_files import log_files

NAMES = Text.of(map(str, range(1000)))


def calls(first, count):
    records = np.zeros(count, EVENT)
    records["id"] = np.arange(first + 1, first + count + 1, dtype=np.uint64) * np.uint64(0xBF58476D1CE4E5B9)
    records["kind"], records["day"], records["used"] = Kind.CALL, 20_000, True
    return Events(NAMES.take(np.arange(count) % len(NAMES)), records, Text.of([""]))


def private_bytes():
    trim_memory()
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def mapped_files(folder):
    return {line.split()[4] for line in Path("/proc/self/maps").read_text().splitlines() if str(folder) in line}


def test_a_further_usage_event_takes_at_most_8_bytes_of_private_memory(tmp_path):
    shard = Shard(Service.PREPAID, Rules(), log_files(tmp_path))
    shard.add(calls(0, 50_000), 0)
    before = private_bytes()
    for first in range(0, 4_000_000, 50_000):
        shard.add(calls(first, 50_000), 0)
    assert (shard.kept_events, shard.duplicates) == (4_000_000, 50_000)
    assert private_bytes() - before <= 8 * shard.kept_events


def test_the_files_cannot_be_lost_and_an_erasure_replaces_them(tmp_path):
    journal = Journal(Engine(Shard(Service.PREPAID, Rules(), log_files(tmp_path / "cache"))))
    journal.engine.add(calls(0, 1000), 0)
    journal.base()
    (tmp_path / "cache").rmdir()
    journal.engine.add(calls(0, 200_000), 0)
    before = mapped_files(tmp_path)
    journal.engine.forget({int(NAMES.hashes()[0]): 2**31})
    journal.base()
    assert journal.engine.shard.kept_events == 199_800
    assert before and not before & mapped_files(tmp_path)


def test_a_full_disk_is_named_with_the_way_on(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "posix_fallocate", refuse)
    with pytest.raises(EbbwatchError, match=rf"in {tmp_path}: No space left on device\. .*--data-dir"):
        Shard(Service.PREPAID, Rules(), log_files(tmp_path)).add(calls(0, 10), 0)
