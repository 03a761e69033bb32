"""The files of `run`, from the live system."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.rejects import COLUMNS, RejectedFile
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.result_set import ResultSet
from ebbwatch.streams.results.write import OUTPUT_FILES, TRIGGERS
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.changelog import read_engines
from ebbwatch.streams.store.counts import counts_of, held_because
from ebbwatch.streams.store.dead_letters import read_dead_letters
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.outputs import output_lines, read_outputs
from ebbwatch.streams.store.records import LearnerProgress

_LETTERS_AT_ONCE = 20_000


async def export_results(namespace: Namespace, rejected: Path) -> ResultSet:
    """State comes from the changelogs, and outputs from their topics. Dead letters go to the file `rejected`."""
    services = [findings for service in Service if (findings := await _findings(namespace, service))]
    outputs = {field: await read_outputs(namespace, topic) for field, topic in OUTPUT_FILES.items()}
    await _write_rejected(namespace, rejected)
    triggers = b"".join([lines async for lines in output_lines(namespace, TRIGGERS)])
    return ResultSet(services, Outputs.empty()._replace(**outputs), trigger_lines=triggers)


def summary_lines(results: ResultSet) -> Iterator[str]:
    for findings in results.services:
        yield " ".join([f"{findings.service}: {findings.statuses_in_words}.", *findings.warnings])


async def _findings(namespace: Namespace, service: Service) -> Findings | None:
    engines = await read_engines(namespace, service)
    if not any(len(engine.shard) for engine in engines):
        return None
    findings = Findings(engines, warnings=[f"The clock is held: {why}." for why in held_because(namespace, service)])
    counts = counts_of(namespace, service)
    findings.note_rejects(counts["rejected"], counts["accepted"] + sum(counts["rejected"].values()))
    if reason := namespace.progress.get(folders.LEARNED[service], LearnerProgress()).no_segments:
        findings.why_no_segments = reason
    return findings


async def _write_rejected(namespace: Namespace, path: Path) -> None:
    """A few at a time: a feed under a wrong mapping leaves as many dead letters as it has events."""
    file, rows, columns = RejectedFile(path), [], dict.fromkeys(COLUMNS, pl.String)
    async for letter in read_dead_letters(namespace):
        rows.append((*letter.origin, letter.headers.get("cause"), letter.text))
        if len(rows) == _LETTERS_AT_ONCE:
            file.append(pl.DataFrame(rows, columns, orient="row"))
            rows.clear()
    file.append(pl.DataFrame(rows, columns, orient="row"))
