"""What a file cannot say of itself. A command gives these for all of its files, and a source for its own."""

from typing import Literal

from pydantic import BaseModel, Field, field_validator


class TableOptions(BaseModel):
    """How any table is spelled, where the file itself cannot say."""

    encoding: str | None = Field(
        default=None, title="NAME", description="The encoding of text files, such as cp1252. Default: UTF-8."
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


class FileOptions(TableOptions):
    """The same for a file of events."""

    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="How to read 01/02/03, where a file's dates do not show it."
    )
    date_language: str | None = Field(
        default=None, title="CODE", description="The language of month names, such as de. Default: English."
    )

    ignore: list[str] = Field(
        default_factory=list, title="HEADER", description="A column that does not matter. Repeatable."
    )
