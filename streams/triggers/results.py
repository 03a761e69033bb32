"""A live namespace's campaign results."""

import asyncio

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.options import DEFAULT_WINDOW_DAYS
from ebbwatch.models.triggers.report import ArmTally
from ebbwatch.models.triggers.results import CampaignResults, compared
from ebbwatch.models.triggers.tallies import tallies_of
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.triggers.copies import shard_copies
from ebbwatch.streams.triggers.ledger import TriggerLedger
from ebbwatch.streams.triggers.waves import shard_reports


def reported_results(namespace: Namespace) -> CampaignResults:
    """At once, from what the shards counted after the last close or load."""
    reports = {service: shard_reports(namespace, service).values() for service in Service}
    tallies = {service: [tally for each in own for tally in each.tallies] for service, own in reports.items()}
    return compared(tallies, DEFAULT_WINDOW_DAYS)


async def counted_results(namespace: Namespace, window_days: int) -> CampaignResults:
    """From the stored state, which takes as long as an export."""
    ledger = await TriggerLedger(namespace).read()
    tallies: dict[Service, list[ArmTally]] = {service: [] for service in Service}
    for service, own in tallies.items():
        async for journal in shard_copies(namespace, service, ledger):
            own += await asyncio.to_thread(tallies_of, journal.engine.shard, journal.triggers.sent, window_days)
    return compared(tallies, window_days)
