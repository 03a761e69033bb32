"""Dates and times in other spellings than ISO 8601. Day-first or month-first is settled once a file."""

from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.events.numbering import distinct
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.json_records import overlaid
from ebbwatch.streams.inputs.forms.table import Table
from ebbwatch.streams.inputs.questions.question import Question, answer
from ebbwatch.streams.inputs.spelling.cells import shown, text_of
from ebbwatch.streams.inputs.spelling.days import ANY_ORDER, foreign_date, month_of, readings
from ebbwatch.streams.inputs.spelling.minutes import Minutes
from ebbwatch.streams.inputs.spelling.month_names import in_english

_CLOCK = (
    r"(?i)^(?<before>.+?)[\sT,:_-]+(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,]\d+)?)?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<utc>z|utc|gmt)?(?:(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?)?"
    r"(?<after> \d{4})?$"
)
_DOTTED_CLOCK = r"([ -]\d\d?)\.(\d\d)\.(\d\d(?:\.\d+)?(?: [AP]M)?)$"
_DIGITS = r"^((?:19|20)\d{6})(\d\d)(\d\d)(\d\d)?$"
_SERIAL = r"^\d{5}(?:[.,]\d+)?$"
_FINER_UNIX = r"^(1\d{9}|[7-9]\d{8}|6[5-9]\d{7})(?:\d{6}|\d{9})$"  # .NET counts ticks from 63...
_SERIAL_OF_1970 = 25_569


class Times:
    """`order` and `language` are what the user has said. The dates under `header` in `table` settle the rest."""

    def __init__(
        self,
        order: str | None = None,
        language: str | None = None,
        today: date | None = None,
        table: Table | None = None,
        header: str = "",
    ) -> None:
        self._given, self._language, self._today = order, language, today or date.today()
        self._table, self._header = table, header

    def respelled(self, times: Text) -> Text:
        """As `iso`, for a long column."""
        minutes = Minutes(times)
        codes, hours = distinct(minutes.hours)
        spelled, failed = minutes.put_back(self.iso(hours.to_series()), codes)
        if not len(failed):
            return spelled
        return overlaid(spelled, [(failed, text_of(self.iso(times.take(failed).to_series())))])

    def iso(self, cells: pl.Series) -> pl.Series:
        """Each time in ISO 8601, with an offset only if it had one. What is no time stays as it is."""
        parts = _parts(cells)
        found = {text: self._day(text) for text in parts["day"].unique()}
        self._require_english([text for text, day in found.items() if not day])
        days = {text: day.isoformat() for text, day in found.items() if day}
        text = pl.col("text")
        spelled = pl.col("day").replace_strict(days, default=None, return_dtype=pl.String) + pl.col("clock")
        serials = parts["text"].str.contains(_SERIAL).any()
        finer_unix = text.str.extract(_FINER_UNIX)
        return parts.select(pl.coalesce(spelled, _from_serial(text) if serials else None, finer_unix, text)).to_series()

    def month(self, text: str) -> date | None:
        return month_of(in_english(text, self._language))

    def _readings(self, text: str) -> dict[str, date]:
        return readings(in_english(text, self._language), self._today)

    def _day(self, text: str) -> date | None:
        found = self._readings(text)
        if not found or ANY_ORDER in found:
            return found.get(ANY_ORDER)
        if self._given or self._table:
            return found.get(self._given or self._order)
        days = set(found.values())
        return days.pop() if len(days) == 1 else None

    def _require_english(self, unread: list[str]) -> None:
        """Other languages share some month names with English, and a result from those months would look right."""
        if self._table and not self._language and (found := foreign_date(unread)):
            days = {
                day for cells in self._table.survey([self._header]) for day in _parts(cells["text"])["day"].unique()
            }
            text, language = foreign_date(sorted(days)) or found
            problem = f"{self._table.name}: the month in {shown(text)} is not in English"
            raise Question(problem, answer("date-language", language))

    @cached_property
    def _order(self) -> str:
        """The one order that reads every date in the file."""
        dates, orders = self._dates_that_need_an_order(), ["dmy", "mdy", "ymd"]
        for text, (line, found) in dates.items():
            orders = [order for order in orders if order in found]
            if not orders:
                raise self._question(line, f"{shown(text)} is not in the order of the dates above it", [])
        # The year comes first only in the likes of 24-01-31, or where that keeps a date from the future.
        if not any("-" in text or max(found.values()) > self._today for text, (_, found) in dates.items()):
            orders = [order for order in orders if order != "ymd"] or orders
        for text, (line, found) in dates.items():
            if len(days_meant := {found[order] for order in orders}) > 1:
                either = " or ".join(f"{day.day} {day:%B %Y}" for day in sorted(days_meant))
                raise self._question(line, f"the date {shown(text)} is ambiguous: it may be {either}", orders)
        return orders[0]

    def _dates_that_need_an_order(self) -> dict[str, tuple[int, dict[str, date]]]:
        """The first line of each, and its readings."""
        assert self._table
        dates = {}
        for cells in self._table.survey([self._header]):
            codes, _ = distinct(Minutes(Text.from_series(cells["text"])).hours)
            cells = cells[np.unique(codes, return_index=True)[1]]
            cells = cells.filter(~pl.col("text").str.contains(r"^\d{4}-|^\d{9}"))
            days = cells.with_columns(text=_parts(cells["text"])["day"])
            for line, text in days.unique("text", keep="first", maintain_order=True).iter_rows():
                if text not in dates and (found := self._readings(text)) and ANY_ORDER not in found:
                    dates[text] = line, found
        return dates

    def _question(self, line: int, problem: str, orders: list[str]) -> Question:
        assert self._table
        first = {"dmy": "day", "mdy": "month", "ymd": "year"}
        answers = (answer("date-order", order, f"{first[order]} first") for order in orders or ["dmy", "mdy"])
        return Question(f"{self._table.place(line)}: {problem}", *answers)


def _parts(cells: pl.Series) -> pl.DataFrame:
    """Each cell's `text`, its `day` as written, and its `clock` as ISO 8601 writes that (null if wrong)."""
    text = cells.str.normalize("NFKC").str.strip_chars().alias("text")
    for pattern, plain in ((_DIGITS, "${1} ${2}:${3}:${4}"), (_DOTTED_CLOCK, "${1}:${2}:${3}")):
        if (matches := text.str.contains(pattern)).any():
            text = text.str.replace(pattern, plain).str.strip_suffix(":").zip_with(matches, text)
    pieces = text.str.extract_groups(_CLOCK).struct.unnest().with_columns(text)
    hour, half = pl.col("hour").cast(pl.Int16, strict=False), pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    offset = pl.col("sign") + pl.col("hours").str.zfill(2) + ":" + pl.col("minutes").fill_null("00")
    zone = pl.coalesce(offset, pl.when(pl.col("utc").is_not_null()).then(pl.lit("Z")), pl.lit(""))
    clock = "T" + hour.cast(pl.String).str.zfill(2) + ":" + pl.col("minute") + ":" + pl.col("second").fill_null("00")
    return pieces.select(
        "text",
        day=pl.coalesce(pl.col("before") + pl.col("after").fill_null(""), "text"),
        clock=pl.when(pl.col("before").is_null()).then(pl.lit("")).otherwise(clock + zone),
    )


def _from_serial(text: pl.Expr) -> pl.Expr:
    """A spreadsheet's count of days, whose fraction is the time of day."""
    days = pl.when(text.str.contains(_SERIAL)).then(text.str.replace(",", ".")).cast(pl.Float64, strict=False)
    seconds = ((days - _SERIAL_OF_1970) * SECONDS_A_DAY).round().cast(pl.Int64)
    return pl.from_epoch(seconds).dt.strftime("%Y-%m-%dT%H:%M:%S")
