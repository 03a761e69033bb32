"""The words by which a cell says that a row failed, or what kind of event it is."""

import re

from ebbwatch.streams.inputs.headers import set_of, words_in
from ebbwatch.streams.inputs.spelling.cells import BLANK_WORDS
from ebbwatch.streams.inputs.spelling.records import RECEIVED, SENT

_FAILED = re.compile(
    r"(?<!partially )(?<!partial )\b(?:"
    r"fail\w*|cancel\w*|declin\w+|reject\w*|void\w*|error|denied|abort\w*|abandon\w*|time ?out|rolled back"
    r"|unpaid|pending|unsuccessful|nok|ko|not (?:ok|paid|answered|delivered|completed?|charged)"
    r"|refund\w*|revers\w+|charge ?back|disputed|return|credit note"
    r"|no ?answer|unanswered|busy|missed|congestion|undeliv\w*"
    r"|^test$|test (?:call|order|payment|transaction|mode)|deleted?|fraud\w*"
    r")\b"
)
_BROWSING = re.compile(
    r"\b(?:trailer|preview|^view$|page ?view|(?:^|to |from |in |add |view )cart|wishlist|impression|^click$)\b"
)
_SUCCEEDED = re.compile(
    r"ok|done|completed?|success|successful|succeeded|paid|captured|settled|approved|confirmed|answer|answered"
    r"|connected|delivered|delivrd|fulfilled|shipped|charged|billed|processed|posted|finished"
    r"|normal clearing|active|valid"
    r"|sale|purchase|rental|payment"
)
_KINDS = {
    "refund": re.compile(r"\brefund"),
    "recharge": re.compile(r"\b(?:recharge|top ?up|refill|reload|voucher)"),
    "sms": re.compile(r"\b(?:\w{0,2}sms\w{0,2}|mms\w{0,2}|smm[ot]|text|message)\b"),
    "data": re.compile(r"\b(?:data|gprs|internet|[345]g|lte|packet)\b"),
    "call": re.compile(r"\b(?:call|voice|volte|moc|mtc|video call)\b"),
}
_ACCOUNT_STATUSES = {
    "terminated": re.compile(r"terminat\w+|cancel\w*|closed|disconnected|deactivated|churned|port(?:ed)? out"),
    "excluded": re.compile(r"test|staff|internal"),
    "": re.compile(r"active|open|live|suspended|barred"),
}
_RADIO = re.compile(r"[345]g|lte")
_MONEY_BACK = re.compile(r"refund|return|charge ?back|reversal|credit note")
_FALSE = re.compile(r"(?i)false|f|no|n|\W*0[0\W]*")
_TRUE = re.compile(r"(?i)true|t|yes|y|1(?:[.,]0+)?")
CURRENCIES = set_of(
    "usd eur gbp jpy try chf cad aud nzd cny hkd sgd inr pkr bdt idr myr php thb vnd krw brl mxn ars cop clp pen "
    "zar ngn kes ghs tzs ugx egp mad xof xaf "
    "aed sar qar kwd bhd omr jod ils rub uah kzt pln czk huf ron sek nok dkk"
)


def _plain(word: str) -> str:
    return " ".join(words_in(word))


def failed(word: str) -> bool:
    """
    >>> [failed(word) for word in ("NO ANSWER", "payment_failed", "partially_refunded", "Paid")]
    [True, True, False, False]
    """
    return bool(_FAILED.search(_plain(word)))


def is_browsing(word: str) -> bool:
    """To look at something is usage, but it is no purchase."""
    return bool(_BROWSING.search(_plain(word)))


def succeeded(word: str) -> bool:
    return bool(_SUCCEEDED.fullmatch(_plain(word)))


def is_false(word: str) -> bool:
    """Also an empty cell, and a number that is 0."""
    return bool(_FALSE.fullmatch(word)) or is_blank(word)


def is_blank(word: str) -> bool:
    return word.lower() in ("", "-", "nan", "nat", *BLANK_WORDS)


def is_true(word: str) -> bool:
    return bool(_TRUE.fullmatch(word))


def received(word: str) -> bool:
    return bool(RECEIVED.search(word))


def kind_of(word: str) -> str | None:
    """
    >>> [kind_of(word) for word in ("MTC", "GPRS", "SMS-MO", "Top-Up", "fax")]
    ['call', 'data', 'sms', 'recharge', None]
    """
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(_plain(word))), None)


def names_a_kind(word: str) -> bool:
    """Outside a column of kinds, `4G` names the radio network, which carries calls too."""
    return bool(kind_of(word)) and not _RADIO.fullmatch(_plain(word))


def account_status(word: str) -> str | None:
    return next((status for status, pattern in _ACCOUNT_STATUSES.items() if pattern.fullmatch(_plain(word))), None)


def gives_money_back(word: str) -> bool:
    """A refund is a row of its own, where `refunded` describes the purchase."""
    return bool(_MONEY_BACK.fullmatch(_plain(word)))


def is_known(word: str) -> bool:
    return any(test(word) for test in (failed, is_browsing, succeeded, received, names_a_kind, SENT.fullmatch))
