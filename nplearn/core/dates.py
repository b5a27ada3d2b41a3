"""Dates and durations as numbers of days, and the time that an index holds."""

from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from nplearn.core.arrays import Array
from nplearn.core.text import DATE

DATES = {"datetime64", "datetime", "date", "period"}  # as infer_dtype names them
DURATIONS = {"timedelta64", "timedelta"}
EPOCH, DAY = np.datetime64("1970-01-01"), np.timedelta64(1, "D")
MICROSECONDS_A_DAY = 86_400e6


def zone_of(dates: pd.Series) -> tzinfo | None:
    """The time zone of the first date, if it has one."""
    return getattr(dates.iloc[0], "tzinfo", None) if len(dates) else None


def as_days(values: pd.Series, zone: tzinfo | None = None) -> Array:
    """Durations in days, or dates in days since 1970. A date with no zone is read in ``zone``.

    The arithmetic is numpy's, since in pandas' nanoseconds no date is before 1677.
    """
    if (kind := infer_dtype(values)) in DURATIONS:
        return pd.to_timedelta(values).to_numpy() / DAY
    if kind == "period":
        values = pd.Series(pd.PeriodIndex(values).asfreq("s", "start").asi8.astype("M8[s]"))
    if zone_of(values) is None and zone is not None:
        values = pd.to_datetime(values).dt.tz_localize(zone)
    if zone_of(values) is not None:
        values = pd.to_datetime(values, utc=True).dt.tz_localize(None)
    instants = values.to_numpy()
    return ((instants if instants.dtype.kind == "M" else instants.astype("M8[us]")) - EPOCH) / DAY


def as_dates(days: Array, zone: tzinfo | None) -> pd.DatetimeIndex:
    """The inverse of ``as_days``, to ten microseconds, which is what a float of days can hold."""
    dates = pd.DatetimeIndex(np.round(days * MICROSECONDS_A_DAY, -1).astype("M8[us]"))
    return dates if zone is None else dates.tz_localize("UTC").tz_convert(zone)


def looks_like_a_date(label: Any) -> bool:
    return isinstance(label, str) and DATE.fullmatch(label) is not None


def index_days(index: pd.Index) -> Array | None:
    """The time of each row, if the index holds dates, durations or text like 2020-01-31."""
    if isinstance(index, pd.CategoricalIndex):
        index = index.astype(index.categories.dtype)
    if looks_like_a_date(index[0]):
        # Only with the year first is there no doubt which number is the day.
        index = pd.to_datetime(index, format="ISO8601", utc=True, errors="coerce")
    if infer_dtype(index) not in DATES | DURATIONS or index.hasnans:
        return None
    return as_days(pd.Series(index))
