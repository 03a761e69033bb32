"""Why a subscriber has their status: the months used, the alerts that follow from them, and plain words."""

from datetime import date

import numpy as np

from ebbwatch.models.calendar import FIRST_MONTH, day_of, last_closed_month, month_name
from ebbwatch.models.errors import require_format
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.alerts import Announcer, before_ending
from ebbwatch.models.state.churn import NO_DAY, AlertType, alerts_of
from ebbwatch.models.state.history import MONTH_WORDS
from ebbwatch.streams.results.profiles import FORMAT, Profile

_STATUS_WORDS = {
    "unused": "They have not used the service yet.",
    "outlier": "They once came back after {beta_months} without usage. That is over the limit of {max_beta}, "
    "so they are too irregular to judge, and get no more alerts.",
    "churned": "They have had no usage for {silence}, and their threshold is {threshold}.",
    "active": "No month has closed without usage since they last used the service.",
    "at_risk": "They have had no usage for {silence}. One more reaches their threshold of {threshold}.",
    "idle": "They have had no usage for {silence}, still short of their threshold of {threshold}.",
    "terminated": "Their account ended on {ended}. They get no more alerts about a silence, and no triggers.",
    "switched": "They moved to another SIM or number on {ended}, which is no churn.",
}


def explained(profile: Profile) -> Profile:
    """Adds `months_used`, the `alerts` that hold, and an `explanation`."""
    require_format("The profile", profile["format"], FORMAT)
    first = int(np.datetime64(profile["first_month"] or "1970-01", "M").astype(int))
    months = [first + place for place, digit in enumerate(profile["usage"]) if digit == "1"]
    as_of = day_of(date.fromisoformat(profile["as_of"])) if profile["as_of"] else NO_DAY
    return profile | {
        "months_used": [month_name(month) for month in months],
        "alerts": _alerts(profile, months, as_of),
        "explanation": " ".join(_sentences(profile, months, as_of)),
    }


def _alerts(profile: Profile, months: list[int], as_of: int) -> list[dict[str, object]]:
    bitmap = np.packbits(np.isin(np.arange(MONTH_WORDS * 64) + FIRST_MONTH, months), bitorder="little")
    rules = Rules.model_validate({name: profile[name] for name in ("alpha", "max_beta")})
    ended = np.array([day_of(date.fromisoformat(profile["ended"])) if profile.get("ended") else 0])
    alerts = Announcer().describe(before_ending(alerts_of(bitmap.view(np.uint64)[np.newaxis], rules, as_of), ended))
    return [
        {"type": AlertType(kind).name.lower(), "month": month_name(month), "zero_months": zero, "beta": beta}
        for kind, month, zero, beta in alerts[["type", "month", "zero_months", "beta"]].tolist()
    ]


def _sentences(profile: Profile, months: list[int], as_of: int) -> list[str]:
    if as_of == NO_DAY:
        return ["No day has closed yet, so nobody is judged."]
    if months and months[0] > last_closed_month(as_of) + 1:
        return [f"Their first usage is in {month_name(months[0])}, and counts once that month opens."]
    amounts = {
        "silence": _count(profile["zero_months"], "closed month"),
        "beta_months": _count(profile["beta"], "month"),
    }
    sentences = [_STATUS_WORDS[profile["status"]].format(**profile, **amounts)]
    if profile["status"] in ("active", "idle", "at_risk", "churned"):
        sentences.append(
            "The threshold is alpha ({alpha}) plus beta ({beta}), "
            "the longest run of months without usage that they have come back from.".format(**profile)
        )
    if months and months[-1] > last_closed_month(as_of) + 1:
        sentences.append(f"Their usage in {month_name(months[-1])} counts once that month opens.")
    return sentences


def _count(number: int, unit: str) -> str:
    return f"{number} {unit}{'' if number == 1 else 's'}"
