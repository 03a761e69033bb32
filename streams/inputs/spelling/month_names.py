"""Month names in other languages than English, from the Unicode locale data that Babel ships."""

import re
from functools import cache

from ebbwatch.models.errors import InputError

ENGLISH = "january february march april may june july august september october november december".split()  # noqa: SIM905
USUAL_LANGUAGES = "de fr es it pt nl tr pl sv da nb fi cs hu ro id ru uk el ar".split()  # noqa: SIM905
_WORD = re.compile(r"[^\W\d_]{2,}")


def in_english(text: str, language: str | None) -> str:
    """
    >>> in_english("15-MRZ-24", "de"), in_english("1 de enero de 2024", "es")
    ('15-march-24', '1 of january of 2024')
    """
    return _WORD.sub(lambda word: _month(word[0].lower(), language) or word[0], text) if language else text


def _month(word: str, language: str) -> str | None:
    """Programs shorten names in their own ways, so a word also fits the one name that it is cut from."""
    if word == "de":
        return "of"
    names = _names(language)
    if word in names or not 3 <= len(word) <= 4:
        return names.get(word)
    for pattern in (word, word[0] + ".?".join(word[1:]), ".?".join(word)):
        if len(months := {month for name, month in names.items() if re.match(pattern, name)}) == 1:
            return months.pop()
    return None


@cache
def _names(language: str) -> dict[str, str]:
    from babel import Locale, UnknownLocaleError

    try:
        months = Locale.parse(language).months
    except (UnknownLocaleError, ValueError):
        raise InputError(f"--date-language {language}: no such language. Give a code such as de or pt_BR.") from None
    return {
        name.lower().rstrip("."): ENGLISH[number - 1]
        for context in ("format", "stand-alone")
        for width in ("abbreviated", "wide")
        for number, name in months[context][width].items()
    }
