"""The genres in one cell, however a program has listed them."""

import re
from unicodedata import normalize

_NO_GENRE = {"", "\\n", "null", "none", "nan", "na", "n/a", "-", "(no genres listed)"}
_LIST_LITERAL = re.compile(r"\[.*\]|\{.*\}|\((?=['\"]).*\)", re.DOTALL)
_QUOTED = r"""(?:'([^']*)'|"([^"]*)")"""
_NAMED = re.compile(rf"""['"]name['"]\s*:\s*{_QUOTED}""")
_ITEM = re.compile(rf"""u?{_QUOTED}|([^,\s][^,]*)""")


def genres_in(spelling: str) -> tuple[str, ...]:
    """Sorted, and each once. Where a cell has `|`, a comma is part of a name.

    >>> genres_in("War| Drama|War"), genres_in("War, Drama"), genres_in("['War', 'Drama']"), genres_in("NULL")
    (('Drama', 'War'), ('Drama', 'War'), ('Drama', 'War'), ())
    """
    text = normalize("NFC", spelling).strip()
    if "|" in text:
        names = text.split("|")
    elif _LIST_LITERAL.fullmatch(text):
        names = ["".join(parts) for parts in _NAMED.findall(text) or _ITEM.findall(text[1:-1])]
    else:
        names = re.split("[,;]", text)
    return tuple(sorted({name.strip() for name in names if name.strip().lower() not in _NO_GENRE}))
