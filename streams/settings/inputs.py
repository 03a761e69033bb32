"""Settings for reading files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, InstanceOf, field_validator


@dataclass(frozen=True, eq=False)
class Frame:
    """A pandas or polars frame that stands in for a file. Messages call it by `name`."""

    name: str
    data: Any


Input = Path | InstanceOf[Frame]


class TableOptions(BaseModel):
    """How any table is spelled, where the file itself cannot say."""

    encoding: str | None = Field(
        default=None, title="NAME", description="Such as cp1252. Default: UTF-8, or what a byte-order mark says."
    )
    delimiter: str | None = Field(
        default=None,
        title="CHAR",
        description="What separates columns: a character, tab or space. Default: detected.",
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark, where a file's numbers (1,234) do not show it."
    )
    sheet: str | None = Field(default=None, title="NAME", description="The sheet to read, in a workbook of several.")
    header: bool = Field(default=True, description="With --no-header, the columns are column_1, column_2 and so on.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"{name!r} is not a text encoding. Try utf-8, utf-16 or cp1252.") from None
        return name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        mark = given and {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise ValueError("give one ASCII character, tab or space")
        return mark


class KindOptions(BaseModel):
    kind: list[str] = Field(
        default_factory=list,
        title="WORD=KIND",
        description="Your word for call, sms, data or recharge, such as voice=call. Repeatable.",
    )


class InputOptions(TableOptions, KindOptions):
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
    column: list[str] = Field(
        default_factory=list,
        title="FIELD=HEADER",
        description="The header that holds a field; FIELD= reads none. Repeatable.",
    )
    files: Literal["parts", "overlapping"] | None = Field(
        default=None, description="Whether equal rows without ids in two files are two events (parts) or one."
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="How to read 01/02/03, where a file's dates do not show it."
    )
    date_language: str | None = Field(
        default=None, title="CODE", description="The language of month names, such as de. Default: English."
    )

    @field_validator("column", "kind")
    @classmethod
    def _pairs(cls, pairs: list[str]) -> list[str]:
        for pair in pairs:
            if "=" not in pair[1:]:
                raise ValueError(f"expected two names joined by =, and got {pair!r}")
        return pairs
