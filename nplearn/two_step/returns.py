"""The reading of a time series of returns."""

import re

import numpy as np
import pandas as pd

from nplearn.core.arrays import Data
from nplearn.core.columns import Column
from nplearn.core.dates import index_days, looks_like_a_date
from nplearn.core.frames import as_frame, one_column
from nplearn.core.sample import Sample

AS_THEY_ARE = "If the rows are one asset's returns, oldest first, pass returns.to_numpy()"


def _one_level(index: pd.MultiIndex) -> pd.Index:
    """The level that varies or, for a year and then a month or a day, their order."""
    levels = [index.get_level_values(k) for k in range(index.nlevels)]
    varying = [level for level in levels if level.nunique() > 1]
    if len(varying) == 1:
        return varying[0]
    are_counts = all(level.dtype.kind in "iu" for level in varying)
    if are_counts and index.is_monotonic_increasing and all(v.max() <= 366 for v in varying[1:]):
        return pd.Index(pd.factorize(index)[0])
    raise ValueError(
        f"the index of returns varies in several levels, {index.names}, as when assets are "
        f"stacked. Select one asset, as with returns.xs(...). {AS_THEY_ARE}"
    )


def _might_be_times(index: pd.Index) -> bool:
    """Whether an index that we cannot sort might be out of time order."""
    if index.dtype.kind not in "iuf":
        return looks_like_a_date(index[0]) or index.hasnans
    # Row numbers may be in any order once a table has been sorted by date. Numbers such as
    # 20200131, 2020.08 or seconds since 1970 are times.
    named = re.search("date|time|year|month|week|day|period", str(index.name).lower())
    are_row_numbers = index.dtype.kind != "f" and index.min() < 100_000 and not named
    return not (index.is_monotonic_increasing or are_row_numbers)


def _in_time_order(series: pd.Series) -> pd.Series:
    """The series sorted by its dates, if it has any; refused if its order is in doubt."""
    index = _one_level(series.index) if isinstance(series.index, pd.MultiIndex) else series.index
    if index.has_duplicates:
        raise ValueError(
            f"the index of returns has {index[index.duplicated()][0]} more than once, as when "
            f"assets are stacked. Select one asset. {AS_THEY_ARE}"
        )
    if (days := index_days(index)) is not None:
        return series.iloc[np.argsort(days)]
    if _might_be_times(index):
        raise ValueError(
            f"the index of returns seems to hold dates, such as {index[0]}, but they are "
            "incomplete or not of a date type, so their order is unknown. Convert it with "
            f"pd.to_datetime(returns.index, format=...). {AS_THEY_ARE}"
        )
    return series


def read_returns(returns: Data, least: int) -> Sample:
    """A sample with no covariates, whose response is the returns in time order."""
    series = one_column(as_frame(returns, "returns"), "returns")
    if len(series) < least:
        raise ValueError(
            f"too few rows: this needs at least {least} returns, and has {len(series)}"
        )
    series, name = _in_time_order(series), str(series.name)
    y = Column(name).encode(series).copy()
    if not np.ptp(y):
        raise ValueError(f"column {name!r} is constant")
    if np.corrcoef(y[1:], y[:-1])[0, 1] > 0.9:
        raise ValueError(
            f"column {name!r} looks like prices, as each value is "
            "close to the last; pass their changes"
        )
    return Sample(np.empty((len(y), 0)), y, (), np.ones(len(y)), name, index=series.index)
