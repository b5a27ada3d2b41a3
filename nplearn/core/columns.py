"""What kind of variable a column holds, and how its values become numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from nplearn.core.arrays import Array, Data

MAX_LEVELS = 100
NUMBER_AS_TEXT = r"[\s$€£(+-]*\d[\d.,'\s]*(?:[eE][+-]?\d+)?[\s%$€£)]*"
NUMERIC = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
DATES = {"datetime64", "datetime", "date", "period"}
DURATIONS = {"timedelta64", "timedelta"}


@dataclass(frozen=True)
class Column:
    """A variable's name and, if it is discrete, its levels. Dates count in days."""

    name: str
    levels: tuple[Any, ...] = ()
    ordered: bool = False
    is_date: bool = False

    def encode(self, values: Data) -> Array:
        """Floats for a continuous variable; positions in ``levels`` otherwise."""
        series = values if isinstance(values, pd.Series) else pd.Series(values)
        if not self.levels:
            return as_numbers(series, self.name)
        found, distinct = pd.factorize(series, use_na_sentinel=False)
        position = {level: float(k) for k, level in enumerate(self.levels)}
        for value in distinct.tolist():
            if value not in position:
                raise ValueError(
                    f"column {self.name!r} has the level {value!r}, which the fit "
                    f"has not seen; its levels are {list(self.levels)}"
                )
        return np.array([position[value] for value in distinct.tolist()])[found]

    def decode(self, values: Array) -> Any:
        """The inverse of ``encode``."""
        if self.levels:
            return pd.Index(self.levels)[values.astype(int)]
        return pd.to_datetime(values, unit="D") if self.is_date else values

    def expand(self, values: Array) -> tuple[list[str], Array]:
        """Names and values of this column as linear terms: itself, or its dummies."""
        if not self.levels:
            return [self.name], values[:, None]
        names = [f"{self.name}[{level}]" for level in self.levels[1:]]
        dummies = values[:, None] == np.arange(1, len(self.levels))
        return [self.name] if self.levels == (0, 1) else names, dummies.astype(float)


def as_numbers(series: pd.Series, name: str) -> Array:
    """The values as finite floats, or an error that says what they are instead."""
    kind = infer_dtype(series)
    if kind == "period":
        series = series.dt.to_timestamp()
    if kind in DATES:
        series = pd.to_datetime(series, utc=True) - pd.Timestamp(0, tz="UTC")
    if kind in DATES | DURATIONS:
        series = pd.to_timedelta(series) / pd.Timedelta(days=1)
    elif kind not in NUMERIC | {"boolean"}:
        raise ValueError(
            f"column {name!r} must hold real numbers, but holds {kind} values such "
            f"as {series.tolist()[0]!r}"
        )
    values = series.to_numpy(dtype=float, na_value=np.nan)
    if not np.isfinite(values).all():
        cause = "missing (NaN)" if np.isnan(values).any() else "infinite"
        count = np.isnan(values).sum() or np.isinf(values).sum()
        raise ValueError(f"column {name!r} has {count} {cause} values")
    return values


def describe(series: pd.Series, name: str, *, two_valued: bool = True) -> Column:
    """Decide how to read a column. ``two_valued`` makes such numbers discrete."""
    kind = infer_dtype(series)
    if kind in NUMERIC | DATES | DURATIONS | {"complex"}:
        # The first few rows settle the question for nearly every column.
        few = two_valued and series.iloc[:50].nunique() <= 2
        if few and len(np.unique(as_numbers(series, name))) == 2:
            return Column(name, tuple(sorted(series.drop_duplicates().tolist())))
        return Column(name, is_date=kind in DATES)
    if kind == "categorical":
        levels = series.cat.remove_unused_categories().cat.categories.tolist()
    else:
        levels = sorted(series.drop_duplicates().tolist(), key=str)
        numeric = pd.Series(levels).astype(str).str.fullmatch(NUMBER_AS_TEXT)
        if numeric.mean() > 0.5:
            raise ValueError(
                f"column {name!r} holds numbers as text, such as "
                f"{levels[numeric.argmax()]!r}. Strip any symbols and use pd.to_numeric, or "
                "use astype('category') if these are codes"
            )
    if len(levels) > min(MAX_LEVELS, max(2, len(series) / 2)):
        raise ValueError(
            f"column {name!r} has {len(levels)} levels in {len(series)} rows, like an "
            f"identifier; the limit is {MAX_LEVELS}, or half the rows. Drop it, or "
            "pass it as groups"
        )
    return Column(name, tuple(levels), kind == "categorical" and series.cat.ordered)


def position_of(key: Any, names: Sequence[str]) -> int:
    """Where a column is, given its name or its position."""
    if isinstance(key, int | np.integer) and -len(names) <= key < len(names):
        return int(key) % len(names)
    if str(key) not in names:
        raise ValueError(f"there is no column {key!r}; the columns are {list(names)}")
    return names.index(str(key))


def linear_terms(columns: Sequence[Column], X: Array) -> tuple[list[str], Array]:
    """Names and values of all the columns as linear terms."""
    parts = [column.expand(x) for column, x in zip(columns, X.T, strict=True)]
    names = [name for labels, _ in parts for name in labels]
    return names, np.hstack([np.empty((len(X), 0)), *(values for _, values in parts)])
