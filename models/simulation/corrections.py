"""Billing's mistakes, and the records that put them right."""

import numpy as np
import polars as pl

_REVISED, _VOIDED, _REFUNDED_OR_DEBITED = range(3)


def with_corrections(events: pl.DataFrame, share: float, random: np.random.Generator) -> pl.DataFrame:
    """Adds the columns `revision` and `void`, and treats about `share` of the events in one of three ways.

    - The event is sent in cents by mistake, and then as revision 1 with the right money.
    - A void follows it.
    - A purchase is followed by its refund, and usage shows its charge as a debit.

    A correction has its event's time, and follows it at once.
    """
    is_rental = "price" in events.columns
    money = pl.col("price" if is_rental else "amount")
    is_purchase = pl.lit(True) if is_rental else pl.col("kind") == "recharge"
    fates = np.where(random.random(len(events)) < share, random.integers(3, size=len(events)), -1)
    events = events.with_row_index("order").with_columns(
        revision=pl.lit(None, pl.Int64), void=pl.lit(None, pl.Boolean), fate=fates
    )
    revised, voided, negative = (pl.col("fate") == fate for fate in (_REVISED, _VOIDED, _REFUNDED_OR_DEBITED))
    is_debit = negative & ~is_purchase & (money > 0)
    parts = [
        events.with_columns(pl.when(revised).then((money * 100).round()).when(is_debit).then(-money).otherwise(money)),
        events.filter(revised).with_columns(revision=pl.lit(1, pl.Int64)),
        events.filter(voided).with_columns(pl.when(False).then(money), void=True),
        events.filter(negative & is_purchase).with_columns(-money, event_id="refund-" + pl.col("event_id")),
    ]
    return pl.concat(parts).sort("order", maintain_order=True).drop("order", "fate")
