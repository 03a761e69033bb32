"""The columns of a profile that need no model."""

import numpy as np
import polars as pl

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.state.churn import NO_DAY, STATUS_NAMES
from ebbwatch.models.state.lrfmp import FEATURES


def profile_frame(
    service: Service,
    as_of: int,
    ids: pl.Series,
    lrfmp: np.ndarray,
    standings: np.ndarray,
    spend: np.ndarray,
    first_used: np.ndarray,
    last_used: np.ndarray,
) -> pl.DataFrame:
    features = (pl.Series(*named, nan_to_null=True) for named in zip(FEATURES, lrfmp.T, strict=True))
    frame = pl.DataFrame([ids, *features, pl.Series("first_used", first_used), pl.Series("last_used", last_used)])
    has_used = pl.col("last_used") > 0
    return frame.select(
        pl.repeat(service.value, len(frame)).alias("service"),
        "subscriber_id",
        pl.col("length", "recency", "frequency").cast(pl.Int64),
        "monetary",
        "periodicity",
        zero_months=standings["zero_months"],
        beta=standings["beta"],
        status=STATUS_NAMES.gather(standings["status"]),
        first_used=pl.when(has_used).then(pl.col("first_used").cast(pl.Date)),
        last_used=pl.when(has_used).then(pl.col("last_used").cast(pl.Date)),
        days_silent=pl.when(has_used & (as_of != NO_DAY)).then((as_of - pl.col("last_used")).clip(0).cast(pl.Int64)),
        spend=spend,
    )
