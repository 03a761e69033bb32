"""The names that operators give to columns."""

import re
import unicodedata

TOTALS = ("calls", "sms", "data", "recharges", "recharge_amount")

_PEOPLE = ("subscriber", "customer", "cust", "client", "user", "account", "member", "subs", "sub")
_ACTS = (
    "event",
    "rental",
    "purchase",
    "invoice",
    "order",
    "transaction",
    "txn",
    "usage",
    "call",
    "start",
    "sale",
)
_WORDS = {
    "subscriber_id": "msisdn phone phonenumber mobile mobilenumber anumber callingnumber "
    + " ".join(who + suffix for who in _PEOPLE for suffix in ("", "id", "no", "nr", "number", "key", "code")),
    "time": "date datetime timestamp ts day when unixtime "
    + "createdat rentedat purchasedat occurredat startedat "
    + " ".join(act + suffix for act in _ACTS for suffix in ("date", "time", "datetime", "timestamp")),
    "month": "period yearmonth monthyear yyyymm billingmonth usagemonth billingperiod",
    "year": "",
    "event_id": "rentalid cdrid recordid transactionid txnid",
    "revision": "",
    "void": "",
    "service": "",
    "status": "accountstatus subscriberstatus linestatus",
    "previous_id": "oldid previousmsisdn oldmsisdn previoussubscriberid",
    "price": "amount unitprice charge fee cost value revenue paid amountpaid pricepaid rentalprice",
    "genres": "genre",
    "content_id": "content movieid filmid titleid itemid assetid productid stockcode sku",
    "platform": "device",
    "amount": "price charge cost value revenue",
    "kind": "type eventtype eventkind usagetype recordtype servicetype",
    "quantity": "qty units duration volume",
    "direction": "calldirection",
    "calls": "call callcount numcalls ncalls totalcalls voice voicecalls outgoingcalls "
    "minutes callminutes voiceminutes",
    "sms": "smscount numsms nsms totalsms smssent texts messages",
    "data": "datamb datakb datagb databytes datausage datavolume totaldata mb",
    "recharges": "rechargecount numrecharges nrecharges topups topupcount",
    "recharge_amount": "rechargevalue rechargetotal totalrecharge totalrechargeamount topupamount topupvalue",
}
ALIASES = {field: frozenset(words.split()) for field, words in _WORDS.items()}

RARER = {
    "subscriber_id": {"email", "emailaddress", "customeremail", "src", "caller", "callingparty", "servedmsisdn"},
    "time": {"dt", "ds", "created", "createddate", "createdon", "paidat", "effectivedate", "validfrom", "updatedat"}
    | {act + suffix for act in ("recharge", "topup", "payment") for suffix in ("date", "time", "timestamp")},
}
"""Headers that hold a field only where no usual one does."""

_UNIT = re.compile(r"\s*[(\[][^()\[\]]{0,40}[)\]]\s*$|[\s_](?:eur|usd|gbp|try|tl|utc)$")


def set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


def plain(header: str) -> str:
    """A header without its case, spacing and punctuation.

    >>> plain(" Customer-ID ")
    'customerid'
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", header).casefold()))


def words_in(header: str) -> list[str]:
    """
    >>> words_in("UnitPrice (EUR)"), words_in("is_refund")
    (['unit', 'price', 'eur'], ['is', 'refund'])
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:200]).lower())


def counts_units(header: str) -> bool:
    counted = r"(?:items?|tickets?|seats|copies|pieces|sold)"
    pattern = rf".*\b(?:quantity|qty|units)\b.*|(?:(?:n|num|no of|number of) )?{counted}(?: count| sold)?|count"
    return header.lower() not in ("item", "ticket") and bool(re.fullmatch(pattern, " ".join(words_in(header))))


def names_recharges(text: str) -> bool:
    return bool(re.search(r"recharge|top.?up|refill|^reload|voucher|denomination|deposit", text.lower()))


def stem(header: str) -> str:
    """The same, also without a unit at its end.

    >>> stem("Price (EUR)")
    'price'
    """
    return plain(_UNIT.sub("", header[:200].casefold()))
