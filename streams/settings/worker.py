"""Settings of a worker."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field


class WorkerOptions(BaseModel):
    grace_hours: float = Field(6, ge=0, le=24 * 31, description="How long after its end a day closes.")
    data_dir: Path | None = Field(
        None,
        title="DIR",
        description="Where a worker caches its shards' events; default /var/tmp. State lives in Kafka.",
    )
    field: list[str] = Field(
        default_factory=list,
        title="FIELD=KEY",
        description="Read a field from another key, nested too. rentals.FIELD or usage.FIELD limits it to one service.",
    )
    retrain: bool = Field(True, description="Train the risk models again after each month closes.")
    skip_lost_input: bool = Field(False, description="Go on past input that Kafka deleted before it was read.")


class LogOptions(BaseModel):
    log_level: Literal["debug", "info", "warning"] = Field("info", description="The least that is logged.")
    log_format: Literal["text", "json"] = Field("text", description="Log lines as text, or as JSON objects.")
