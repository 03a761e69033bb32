"""A doubt about a file, with the options that settle it."""

import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from ebbwatch.models.errors import InputError


class Answer(NamedTuple):
    meaning: str
    options: list[tuple[str, str]]  # each an option's name and its value, which is empty for a switch

    def __str__(self) -> str:
        given = " ".join(f"--{name} {_for_shell(value)}".strip() for name, value in self.options)
        return f"{given} ({self.meaning})" if self.meaning else given


def answer(option: str, value: str, meaning: str = "") -> Answer:
    return Answer(meaning, [(option, value)])


class Question(InputError):
    """The likeliest answer comes first. Each can be pasted into the command as it is printed.

    >>> print(Question("a.csv: some rows failed", answer("where", "status = 'OK'", "leave them out")))
    a.csv: some rows failed. Give --where "status = 'OK'" (leave them out).
    """

    def __init__(self, problem: str, *answers: Answer) -> None:
        super().__init__(f"{problem}. Give {' or '.join(map(str, answers))}.")
        self.answers = answers


def sql_column(header: str) -> str:
    """
    >>> sql_column("status"), sql_column("Amount Refunded"), sql_column("case")
    ('status', '"Amount Refunded"', '"case"')
    """
    from ebbwatch.models.sql import Expression

    try:
        if re.fullmatch(r"[A-Za-z_][\w.]*", header) and Expression(header).bare_column == header:
            return header
    except InputError:
        pass
    return '"' + header.replace('"', '""') + '"'


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def sql_one_of(header: str, words: Iterable[str]) -> str:
    """An empty word stands for an empty cell.

    >>> sql_one_of("status", ["paid", "sent", ""])
    "status IN ('paid', 'sent') OR status IS NULL"
    """
    column, every = sql_column(header), list(words)
    texts = [sql_text(word) for word in every if word]
    tests = [f"{column} = {texts[0]}" if len(texts) == 1 else f"{column} IN ({', '.join(texts)})"] if texts else []
    return " OR ".join([*tests, *([f"{column} IS NULL"] if "" in every or not texts else [])])


def _for_shell(value: str) -> str:
    """Double quotes where the shell allows, since SQL is full of single ones."""
    if "'" in value and not re.search(r"[$`!\\]", value):
        return '"' + value.replace('"', '\\"') + '"'
    return shlex.quote(value) if value else ""
