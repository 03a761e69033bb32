"""The headers that a command knows: the usual ones, and those that its options give."""

from collections import defaultdict

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.check import KIND_WORDS, kind_words
from ebbwatch.models.events.kinds import Kind
from ebbwatch.streams.inputs.headers import ALIASES, RARER, plain, stem
from ebbwatch.streams.settings.inputs import InputOptions

_TOTAL_OF_KIND = {Kind.CALL: "calls", Kind.SMS: "sms", Kind.DATA: "data", Kind.RECHARGE: "recharges"}


class Names:
    """`more` are further headers that a file is expected to have."""

    def __init__(self, options: InputOptions, more: list[str]) -> None:
        self.given: dict[str, list[str]] = defaultdict(list)
        for pair in options.column:
            name, header = pair.split("=", 1)
            field = next((field for field in ALIASES if plain(field) == plain(name)), None)
            if field is None:
                raise InputError(f"--column {pair}: no such field. The fields: {', '.join(ALIASES)}.")
            self.given[field].append(header.strip())
        self.kind_words = kind_words(options.kind)
        self.aliases = {field: set(words) for field, words in ALIASES.items()}
        for word, kind in self.kind_words.items() - KIND_WORDS.items():
            if total := _TOTAL_OF_KIND.get(Kind(kind)):
                self.aliases[total].add(plain(word))
        for field, other in (("price", "amount"), ("amount", "price")):  # one word for money serves both
            self.aliases[field].update(stem(header) for header in self.given.get(other, []) if header)
        given = (stem(header) for headers in (*self.given.values(), more) for header in headers)
        self._known = {*map(plain, ALIASES), *given}.union(*ALIASES.values(), *RARER.values()) - {"", "call"}
        named = map(stem, (*self.given.get("subscriber_id", []), *more))
        self._people = {"subscriberid", *ALIASES["subscriber_id"], *RARER["subscriber_id"], *named}

    def score(self, cells: list[str]) -> int:
        """Data rows hold words such as `sms` too, so those count only beside a header for the subscriber."""
        stems = {stem(cell) for cell in cells if len(cell) < 200} & self._known
        return len(stems) if stems & self._people else min(len(stems), 1)
