"""`ebbwatch tail`: follows an output topic."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

app = new_app()


class Topic(StrEnum):
    CHURN_ALERTS = "churn-alerts"
    SEGMENT_CHANGES = "segment-changes"
    RISK_ALERTS = "risk-alerts"
    RETENTION_TRIGGERS = "retention-triggers"


@app.command()
@with_settings(KafkaOptions)
def tail(
    settings: Settings,
    topic: Annotated[Topic, Argument()] = Topic.CHURN_ALERTS,
    from_start: Annotated[bool, Option("--from-start", help="Print all that the topic holds first.")] = False,
    follow: Annotated[bool, Option(help="Wait for more.")] = True,
) -> None:
    """Print committed outputs as JSON lines, oldest first: the last few of each partition, and then new ones."""
    from ebbwatch.streams.commands.tail import print_outputs

    in_namespace(settings, lambda namespace: print_outputs(namespace, topic, from_start=from_start, follow=follow))
