"""Settings for reading files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, InstanceOf, field_validator

from ebbwatch.streams.settings.files import FileOptions
from ebbwatch.streams.settings.files import TableOptions as TableOptions
from ebbwatch.streams.settings.references import ReferenceOptions
from ebbwatch.streams.settings.sources import SourceOptions, listed


@dataclass(frozen=True, eq=False)
class Frame:
    """A pandas or polars frame that stands in for a file. Messages call it by `name`."""

    name: str
    data: Any


Input = Path | InstanceOf[Frame]


class KindOptions(BaseModel):
    kind: list[str] = Field(
        default_factory=list,
        title="WORD=KIND",
        description="Your word for call, sms, data or recharge, such as voice=call. Repeatable.",
    )


class ReadingOptions(FileOptions, KindOptions, SourceOptions, ReferenceOptions):
    """How files of events are read."""

    recharges: list[Input] = Field(
        default_factory=list, title="FILE", description="Prepaid top-ups: every row is a recharge. Repeatable."
    )
    where: Annotated[list[str], BeforeValidator(listed)] = Field(
        default_factory=list,
        title="EXPR",
        description="Count only the rows for which this SQL holds, in the files that have its columns. Repeatable.",
    )
    set: list[str] = Field(
        default_factory=list,
        title="FIELD=EXPR",
        description="Compute a field with SQL, in the files that have its columns. Repeatable.",
    )
    column: list[str] = Field(
        default_factory=list,
        title="FIELD=HEADER",
        description="The header that holds a field; FIELD= reads none. Repeatable.",
    )
    files: Literal["parts", "overlapping"] | None = Field(
        default=None, description="Whether equal rows without ids in two files are two events (parts) or one."
    )

    @field_validator("column", "kind", "set")
    @classmethod
    def _pairs(cls, pairs: list[str]) -> list[str]:
        for pair in pairs:
            if "=" not in pair[1:]:
                raise ValueError(f"expected two parts joined by =, and got {pair!r}")
        return pairs


class InputOptions(ReadingOptions):
    rentals: list[Input] = Field(
        default_factory=list,
        title="FILE",
        description="Rentals: a file, a folder, or - for stdin. Repeatable.",
    )
    usage: list[Input] = Field(
        default_factory=list,
        title="FILE",
        description="Prepaid usage, as events or monthly totals. Repeatable.",
    )
    accounts: list[Input] = Field(
        default_factory=list,
        title="FILE",
        description="Terminations, changes of SIM, test lines and attributes. Repeatable.",
    )

    @property
    def inputs(self) -> list[Input]:
        """Every file, folder and frame that is given."""
        of_sources = (path for source in self.source for path in source.files)
        return [*self.rentals, *self.usage, *self.recharges, *self.accounts, *of_sources]
