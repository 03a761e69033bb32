"""Values that are each fine alone, but that together would split a person, mix currencies or merge genres."""

import re

import polars as pl

from ebbwatch.models.events.genre_names import genres_in
from ebbwatch.models.events.numbering import Numbering
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.headers import stem
from ebbwatch.streams.inputs.layout import Layout
from ebbwatch.streams.inputs.questions.question import Answer, Question, answer, sql_column, sql_text
from ebbwatch.streams.inputs.questions.watch import Watch
from ebbwatch.streams.inputs.spelling.cells import bytes_at, listed, shown
from ebbwatch.streams.inputs.spelling.ids import Ids, without_nulls

_PHONE = r"^(?:tel:)?\+?[\d ().-]{7,24}$"
_PHONE_HEADER = re.compile(r"msisdn|phone|mobile|anumber|calling|caller")
_MATCHED_DIGITS = 6
_NATIONAL_DIGITS = 9  # or more, after the 0 of a number that no header calls a phone number
_SIGNS = {"$": "USD", "US$": "USD", "€": "EUR", "EURO": "EUR", "EUROS": "EUR", "£": "GBP", "₺": "TRY", "TL": "TRY"}


class SplitPeople(Watch):
    """One phone number or address in several spellings.

    Comparing all the ids takes another pass over the files, so it is done only where their shapes give cause.
    """

    def __init__(self, ids_are_given: bool) -> None:
        self._is_settled = ids_are_given
        self._layouts: list[Layout] = []
        self._shapes: set[int] = set()  # of phone numbers: by length, and by a leading + or 0
        self._headed_as_phones = self._has_plus = self._has_zero = False
        self._has_punctuation = self._may_differ_in_case = False

    def begin(self, layout: Layout) -> list[str]:
        header = layout.columns["subscriber_id"]
        cells = [] if self._is_settled else layout.table.sampled(header)
        phones = [cell for cell in cells if re.fullmatch(_PHONE, cell.lstrip("'"))]
        self._watching = bool(phones)
        self._headed_as_phones |= bool(_PHONE_HEADER.search(stem(header)))
        self._has_punctuation |= any(re.search(r"[^\d+']", cell) for cell in phones)
        in_two_cases = len({*map(str.lower, cells)}) < len({*cells}) and stem(header) != "subscriberid"
        self._may_differ_in_case |= in_two_cases or any("@" in cell for cell in cells)
        self._layouts.append(layout)
        return []

    def see(self, chunk: Chunk) -> None:
        if self._watching:
            ids = chunk.events.subscribers
            sizes, firsts = ids.sizes(), bytes_at(ids, ids.starts)
            self._has_plus |= bool((firsts == ord("+")).any())
            self._has_zero |= bool(((firsts == ord("0")) & (sizes > _NATIONAL_DIGITS)).any())
            if self._headed_as_phones or self._has_plus or self._has_zero or not self._shapes:
                shapes = (2 * sizes + (firsts <= ord("0")))[sizes > _MATCHED_DIGITS]
                self._shapes |= {shapes.min(), shapes.max()} if len(shapes) else set()

    def settle(self) -> None:
        numbers_differ = (len(self._shapes) > 1 or self._has_punctuation) and (self._headed_as_phones or self._has_plus)
        numbers_differ |= self._has_zero and len({shape // 2 for shape in self._shapes}) > 1
        if not (numbers_differ or self._may_differ_in_case):
            return
        ids = self._distinct_ids()
        if numbers_differ and (pair := _one_number_twice(ids, self._headed_as_phones)):
            raise self._question(pair, "seem to be one phone number", self._one_number(ids, pair))
        alike = ids.filter(ids.str.to_lowercase().is_duplicated())
        if self._may_differ_in_case and len(alike):
            first, second = alike.filter(alike.str.to_lowercase() == alike[0].lower())[:2]
            raise self._question((first, second), "differ only in case", answer("ids", "lower", "one subscriber"))

    def _question(self, pair: tuple[str, str], doubt: str, merged: Answer) -> Question:
        problem = f"{self._layouts[0].table.name}: {shown(pair[0])} and {shown(pair[1])} {doubt}"
        return Question(problem, merged, answer("ids", "text", "different subscribers"))

    def _one_number(self, ids: pl.Series, pair: tuple[str, str]) -> Answer:
        """Numbers that differ only in punctuation do not show their country."""
        header = self._layouts[0].columns["subscriber_id"]
        if self._has_plus or len({re.sub(r"\D", "", id_) for id_ in pair}) > 1:
            return answer("ids", f"phone:{_region_of(ids, pair)}", "with the country of the numbers")
        digits = f"subscriber_id=REGEXP_REPLACE({sql_column(header)}, '[^0-9]', '', 'g')"
        return answer("set", digits, "keep only the digits")

    def _distinct_ids(self) -> pl.Series:
        numbering = Numbering()
        for layout in self._layouts:
            header = layout.columns["subscriber_id"]
            ids = Ids(layout.table, header)
            for block in layout.table.blocks({"subscriber_id": header}):
                if isinstance(cells := block.cells.get("subscriber_id"), Text):
                    numbering.number(without_nulls(ids.read(cells, block), "subscriber_id").take(block.causes == 0))
        return numbering.strings.to_series("id")


def _one_number_twice(ids: pl.Series, all_are_phones: bool) -> tuple[str, str] | None:
    """Two ids whose digits differ only by leading zeros or a country code. `007` and `7` are too short for that."""
    digits = pl.col("id").str.replace_all(r"\D", "").str.strip_chars_start("0")
    numbers = ids.filter(ids.str.contains(_PHONE)).to_frame().with_row_index().with_columns(digits=digits)
    cuts = [
        numbers.with_columns(pl.col("digits").str.slice(size).str.strip_chars_start("0"), cut=size) for size in range(4)
    ]
    longer = pl.concat(cuts).filter(pl.col("digits").str.len_bytes() > _MATCHED_DIGITS)
    is_international = pl.col("id").str.len_bytes() > 10
    pairs = longer.filter(is_international | (pl.col("cut") == 0)).join(numbers, on="digits")
    if not all_are_phones:
        is_national = pl.col("id_right").str.contains(rf"^00?[1-9](?:\D*\d){{{_NATIONAL_DIGITS - 1}}}")
        pairs = pairs.filter(pl.col("id").str.starts_with("+") | (is_international & is_national))
    pairs = pairs.filter(pl.col("index") != pl.col("index_right")).sort("index", "index_right")
    return pairs.select("id", "id_right").row(0) if len(pairs) else None


def _region_of(ids: pl.Series, pair: tuple[str, str]) -> str:
    import phonenumbers

    international = [*pair, *ids.filter(ids.str.starts_with("+"))[:1]]
    digits = re.sub(
        r"\D", "", max(international, key=lambda id_: ("+" in id_, len(re.sub(r"\D", "", id_).lstrip("0"))))
    ).lstrip("0")
    regions = (phonenumbers.region_code_for_country_code(int(digits[:size])) for size in (1, 2, 3))
    return next((region for region in regions if region not in ("ZZ", "001")), "US")


class SlashedGenres(Watch):
    """`Comedy/Drama` may be two genres, or one name. It is a name where the first rows list genres another way."""

    _question: Question | None = None

    def begin(self, layout: Layout) -> list[str]:
        if layout.has("genres") and (header := layout.columns["genres"]) not in layout.table.computed:
            lists, column = [genres_in(cell) for cell in layout.table.sampled(header)], sql_column(header)
            slashed = [name for names in lists for name in names if "/" in name]
            if slashed and max(map(len, lists)) == 1:
                self._question = Question(
                    f"{layout.table.name}: {shown(header)} holds {shown(slashed[0])}, which may be several genres",
                    answer("set", f"genres=REPLACE({column}, '/', '|')", "several"),
                    answer("set", f"genres=TRIM({column})", "one"),
                )
        return []

    def settle(self) -> None:
        if self._question:
            raise self._question


class CurrencySigns(Watch):
    def __init__(self) -> None:
        self._signs: dict[str, tuple[str, Layout, str]] = {}

    def begin(self, layout: Layout) -> list[str]:
        self._layout = layout
        return []

    def see(self, chunk: Chunk) -> None:
        for field, sign in chunk.currencies:
            if (header := self._layout.columns.get(field, "")) not in self._layout.table.computed:
                self._signs.setdefault(_SIGNS.get(sign.upper(), sign.upper().rstrip(".")), (sign, self._layout, header))

    def settle(self) -> None:
        if len(self._signs) > 1:
            sign, layout, header = next(iter(self._signs.values()))
            signs = listed([each for each, _, _ in self._signs.values()], 6)
            only = answer("where", f"{sql_column(header)} LIKE {sql_text(f'%{sign}%')}", "count only these rows")
            field = next(field for field, its in layout.columns.items() if its == header)
            alike = answer("set", f"{field}={sql_column(header)} * 1", "they are one currency")
            raise Question(
                f"{layout.table.name}: {shown(header)} holds {signs}, and currencies are not converted", only, alike
            )
