"""Sources: topics and files, each with its own mapping onto Ebbwatch's fields."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from ebbwatch.models.options import FILE_ONLY
from ebbwatch.streams.settings.files import FileOptions

TOPIC_PATTERN = r"^[A-Za-z0-9._-]{1,249}$"


def listed(value: Any) -> Any:
    """A setting that takes a list also takes one value."""
    return [value] if isinstance(value, str | Path) else value


class Source(FileOptions):
    """One topic, or one set of files. `where` and the values of `set` are SQL."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(min_length=1, max_length=249)
    service: Literal["vod", "prepaid", "accounts"]
    topic: str | None = Field(None, pattern=TOPIC_PATTERN)
    files: Annotated[list[Path], BeforeValidator(listed)] = Field(default_factory=list)
    where: str | None = None
    set: dict[str, str] = Field(default_factory=dict)
    optional: list[str] = Field(default_factory=list)  # columns of a topic that a sample of its records may lack

    @field_validator("set", mode="before")
    @classmethod
    def _flat(cls, given: Any) -> Any:
        """TOML reads `attributes.region = ...` as a table, and `quantity = 1` as a number."""
        if not isinstance(given, dict):
            return given
        flat: dict[str, Any] = {}
        for field, value in given.items():
            flat |= (
                {f"{field}.{name}": sql for name, sql in value.items()} if isinstance(value, dict) else {field: value}
            )
        return {field: str(sql) if isinstance(sql, int | float) else sql for field, sql in flat.items()}

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.topic) == bool(self.files):
            raise ValueError(f"source {self.name} needs either a topic or files")
        for name in ("encoding", "delimiter", "sheet", "header"):
            if self.topic and getattr(self, name) != FileOptions.model_fields[name].default:
                raise ValueError(f"source {self.name} is a topic, and {name} is for files")
        return self


class SourceOptions(BaseModel):
    source: Annotated[list[Source], FILE_ONLY] = Field(
        default_factory=list, description="Topics and files with their own mappings, as `[[source]]` tables."
    )

    @field_validator("source")
    @classmethod
    def _names_differ(cls, sources: list[Source]) -> list[Source]:
        names = [source.name for source in sources]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two sources are named {twice[0]}")
        return sources
