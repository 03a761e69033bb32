"""The rules written out plainly, one subscriber at a time. It shares no code with the product."""

import math
import statistics
from collections import defaultdict
from datetime import date, timedelta
from fractions import Fraction

STATUSES = ["activated", "terminated", "switched", "excluded"]
COLUMNS = (
    *("length", "recency", "frequency", "monetary", "periodicity", "zero_months", "beta", "status"),
    *("first_used", "last_used", "days_silent", "spend"),
)


def month_number(day):
    return day.year * 12 + day.month - 1


def month_text(number):
    return f"{number // 12}-{number % 12 + 1:02d}"


def day_of(record):
    return date.fromisoformat(record["time"][:10])


def money_of(event):
    return event.get("price", event.get("amount"))


def kind_of(service, event):
    """As stated. A purchase and a refund are the same here, since one can be corrected to the other."""
    return "purchase" if service == "vod" or event.get("kind") in ("recharge", "refund") else event.get("kind")


def is_refund(service, event):
    return event.get("kind") == "refund" or (kind_of(service, event) == "purchase" and (money_of(event) or 0) < 0)


def is_usage(event, service="prepaid"):
    if service == "vod":
        return not is_refund(service, event)
    return kind_of(service, event) != "purchase" and event.get("quantity", 1) > 0 and event.get("direction") != "in"


def churn(used, as_of, alpha, max_beta):
    """Month by month: (status, zero_months, beta), and alerts as (month, type, zero_months, beta)."""
    open_month = month_number(as_of + timedelta(1))
    used = {month for month in used if month <= open_month}
    if not used:
        return ("unused", 0, 0), []
    zero, beta, alerts = 0, 0, []
    for month in range(min(used), open_month + 1):
        if month in used:
            if zero >= alpha + beta and beta <= max_beta:
                alerts.append((month_text(month), "reactivated", 0, max(beta, zero)))
            zero, beta = 0, max(beta, zero)
        elif month < open_month:
            zero += 1
            if beta <= max_beta and zero in (alpha + beta - 1, alpha + beta):
                alerts.append((month_text(month), "churned" if zero == alpha + beta else "at_risk", zero, beta))
    if beta > max_beta:
        status = "outlier"
    elif zero >= alpha + beta:
        status = "churned"
    else:
        status = "active" if zero == 0 else "at_risk" if zero == alpha + beta - 1 else "idle"
    return (status, zero, beta), alerts


def lrfmp(purchases, refunds, as_of, window_days):
    """Both are (date, money or None). Returns LRFMP, and the spend."""
    purchases, refunds = (
        [(day, money) for day, money in each if not window_days or (as_of - day).days < window_days]
        for each in (purchases, refunds)
    )
    prices = [Fraction(str(money)) for _, money in purchases if money is not None]
    spend = sum(prices) - sum(abs(Fraction(str(money or 0))) for _, money in refunds)
    if not purchases:
        return (None, None, 0, None, None), float(spend)
    days = sorted({day for day, _ in purchases})
    gaps = [(later - earlier).days for earlier, later in zip(days, days[1:], strict=False)]  # noqa: RUF007
    return (
        (days[-1] - days[0]).days,
        max((as_of - days[-1]).days, 0),
        len(purchases),
        float(max(spend, 0) / len(prices)) if prices else None,
        statistics.stdev(gaps) if len(gaps) > 1 else 0.0 if gaps else None,
    ), float(spend)


def in_force(service, events):
    """One subscriber's events that count, and those whose days are used. An event may have a `load` number."""
    versions, voids = defaultdict(list), defaultdict(list)
    for place, event in enumerate(events):
        if event.get("void"):
            voids[str(event["event_id"])].append(event)
        else:
            versions[kind_of(service, event), str(event["event_id"]) if "event_id" in event else place].append(event)
    counted, used = [], []
    for (kind, event_id), same in versions.items():
        top = max(map(_rank, same))
        withdrawn = [v.get("revision", math.inf) for v in voids[event_id] if kind_of(service, v) in (kind, None)]
        if top[0] <= max(withdrawn, default=-1):
            continue
        tied = sorted((event for event in same if _rank(event) == top), key=lambda event: _order(service, event))
        counted += {is_refund(service, event): event for event in reversed(tied)}.values()
        first_by_month = {(is_refund(service, e), month_number(day_of(e))): e for e in reversed(tied)}
        used += [event for event in first_by_month.values() if is_usage(event, service)]
    return counted, used


def _rank(event):
    return event.get("revision") or 0, event.get("load", 0)


def _order(service, event):
    money = money_of(event)
    if money is not None:
        money = -abs(money) if is_refund(service, event) else abs(money)
    first = month_number(day_of(event)), not is_usage(event, service), -event.get("quantity", 1), day_of(event)
    return *first, math.inf if money is None else -money


def owners_of(subscriber, accounts):
    """Each owner of an id in turn, as [first day, ending or None, the day of that]."""
    changes = []
    for record in accounts:
        previous = record.get("previous_id") not in (None, record["subscriber_id"])
        status = record.get("status") or ("activated" if previous else None)
        if status and record["subscriber_id"] == subscriber:
            changes.append((record["time"], STATUSES.index(status), day_of(record)))
        if previous and status == "activated" and record["previous_id"] == subscriber:
            changes.append((record["time"], STATUSES.index("switched"), day_of(record)))
    owners = [[date.min, None, None]]
    for _, status, day in sorted(changes):
        since, ending, ended = owners[-1]
        if STATUSES[status] != "activated":
            owners[-1] = [since, STATUSES[max(status, STATUSES.index(ending or "activated"))], ended or day]
        elif ending:
            owners.append([day, None, None])
    return owners


def attributes_of(subscriber, accounts, since):
    latest = {}
    for record in sorted(accounts, key=lambda record: (record["time"], record.get("load", 0))):
        if record["subscriber_id"] == subscriber and day_of(record) >= since:
            latest |= record.get("attributes", {})
    return {name: value for name, value in latest.items() if value}


def full_answers(service, events, as_of, alpha=2, max_beta=5, window_days=None, accounts=()):
    """Profiles by subscriber, as dictionaries, and sorted alerts."""
    by_subscriber, accounts_of = defaultdict(list), defaultdict(list)
    for event in events:
        by_subscriber[event["subscriber_id"]].append(event)
    for record in accounts:
        for subscriber in {record["subscriber_id"], record.get("previous_id")}:
            accounts_of[subscriber] += [record] if record.get("service") in (None, service) else []
    profiles, alerts = {}, []
    for subscriber, own in by_subscriber.items():
        (counted, used), owners = in_force(service, own), owners_of(subscriber, accounts_of[subscriber])
        for (since, ending, ended), until in zip(owners, [*(owner[0] for owner in owners[1:]), date.max], strict=True):
            days = sorted(day for day in map(day_of, used) if since <= day < until)
            (status, zero, beta), raised = churn(set(map(month_number, days)), as_of, alpha, max_beta)
            end = month_text(month_number(ended or date.max))
            alerts += [
                (service, subscriber, month, kind, zero_months, alpha, its_beta)
                for month, kind, zero_months, its_beta in raised
                if ending != "excluded" and (month < end or (month == end and kind == "reactivated"))
            ]
        if counted and ending != "excluded":
            paid = [e for e in counted if kind_of(service, e) == "purchase" and day_of(e) >= since]
            lists = ([(day_of(e), money_of(e)) for e in paid if is_refund(service, e) == back] for back in (0, 1))
            values, spend = lrfmp(*lists, as_of, window_days)
            used_on = (days[0], days[-1], max((as_of - days[-1]).days, 0)) if days else (None, None, None)
            profile = dict(zip(COLUMNS, (*values, zero, beta, ending or status, *used_on, spend), strict=True))
            profiles[subscriber] = profile | attributes_of(subscriber, accounts_of[subscriber], since)
    return profiles, sorted(alerts)


def answers(*arguments, **options):
    """As `full_answers`, with each profile as a tuple from `length` to `status`."""
    profiles, alerts = full_answers(*arguments, **options)
    return {subscriber: tuple(profile.values())[:8] for subscriber, profile in profiles.items()}, alerts
