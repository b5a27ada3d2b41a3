"""What kind of variable a column holds, and how its values become numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from nplearn.core.arrays import Array, Data, side_by_side
from nplearn.core.dates import DATES, DURATIONS, as_dates, as_days, zone_of
from nplearn.core.frames import as_series
from nplearn.core.precision import as_stored, as_typed
from nplearn.core.text import refuse_labelled_numbers, refuse_respelt_labels, refuse_text_values

MAX_LEVELS = 100  # a column with more is more likely an identifier than a category
NUMERIC = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
Kind = Literal["numbers", "dates", "durations"]
Value = TypeVar("Value")


def _kind(series: pd.Series) -> Kind:
    found = infer_dtype(series)
    return "dates" if found in DATES else "durations" if found in DURATIONS else "numbers"


@dataclass(frozen=True)
class Column:
    """A variable's name and, if it is discrete, its levels. Dates and durations count in days."""

    name: str
    levels: tuple[Any, ...] = ()
    ordered: bool = False
    kind: Kind = "numbers"
    zone: tzinfo | None = None

    @property
    def is_date(self) -> bool:
        return self.kind == "dates"

    def encode(self, values: Data) -> Array:
        """Floats for a continuous variable; positions in ``levels`` otherwise."""
        series = as_series(values)
        if self.levels:
            found, distinct = pd.factorize(series, use_na_sentinel=False)
            return np.array([self.position(value) for value in distinct.tolist()], float)[found]
        # Plain numbers suit any column, as they may be its days.
        if _kind(series) not in ("numbers", self.kind):
            raise ValueError(
                f"column {self.name!r} holds {self.kind}, but was given {_kind(series)} "
                f"such as {series.iloc[0]}"
            )
        if self.is_date and infer_dtype(series) == "string":
            raise ValueError(
                f"column {self.name!r} holds dates, but was given text such as "
                f"{series.iloc[0]!r}. Use pd.to_datetime"
            )
        if self.is_date and self.zone is None and zone_of(series) is not None:
            raise ValueError(
                f"column {self.name!r} has no time zone, but was given {series.iloc[0]}, which has "
                "one. Convert to the column's local time, and use tz_localize(None)"
            )
        return as_numbers(series, self.name, self.zone)

    def position(self, value: Any) -> int:
        """Which of the levels a value is."""
        if pd.isna(value):
            raise ValueError(f"column {self.name!r} has missing (NaN) values")
        if value in self.levels:
            return self.levels.index(value)
        for k, level in enumerate(self.levels if isinstance(value, float) else ()):
            if isinstance(level, float) and as_stored(value, level) == level:
                return k
        raise ValueError(
            f"column {self.name!r} has the level {value!r}, which the fit "
            f"has not seen; its levels are {self.labels}"
        )

    @property
    def labels(self) -> list[Any]:
        """The levels as they are shown."""
        return [as_typed(level) for level in self.levels]

    def decode(self, values: Array) -> Any:
        """The inverse of ``encode``."""
        if self.levels:
            return pd.Index(self.levels)[values.astype(int)]
        return as_dates(values, self.zone) if self.is_date else values

    def show(self, value: float) -> str:
        """An encoded value of a continuous column, for a message."""
        if self.is_date:
            return str(self.decode(np.array([value]))[0]).removesuffix(" 00:00:00")
        return f"{value:.4g}"

    def expand(self, values: Array) -> tuple[list[str], Array]:
        """Names and values of this column as linear terms: itself, or its dummies."""
        if not self.levels:
            return [self.name], values[:, None]
        dummies = (np.arange(1, len(self.levels))[:, None] == values).astype(float).T
        if self.levels == (0, 1):
            return [self.name], dummies
        return [f"{self.name}[{label}]" for label in self.labels[1:]], dummies


def _refuse_as_not_numbers(series: pd.Series, name: str) -> None:
    distinct = series.dropna().drop_duplicates().tolist()
    if isinstance(series.dtype, pd.CategoricalDtype):
        refuse_labelled_numbers(series.dtype, name)
        raise ValueError(
            f"column {name!r} must hold real numbers, but is a categorical with levels such as "
            f"{distinct[0]!r}. Use astype(float) if those are numbers, or a comparison such as "
            f"column == {distinct[0]!r}"
        )
    if texts := [value for value in distinct if isinstance(value, str)]:
        refuse_text_values(distinct, name)
    is_binary = len(texts) == len(distinct) == 2
    raise ValueError(
        f"column {name!r} must hold real numbers, but holds {infer_dtype(series)} values such "
        f"as {(texts or distinct)[0]!r}"
        + (f". For 0 or 1, use a comparison such as column == {texts[0]!r}" if is_binary else "")
    )


def as_numbers(series: pd.Series, name: str, zone: tzinfo | None = None) -> Array:
    """The values as finite floats, or an error that says what they are instead."""
    if series.dtype.kind != "f" and series.hasnans:
        raise ValueError(f"column {name!r} has {series.isna().sum()} missing (NaN) values")
    if (kind := infer_dtype(series)) in DATES | DURATIONS:
        return as_days(series, zone)
    if kind not in NUMERIC | {"boolean"}:
        _refuse_as_not_numbers(series, name)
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
        few = two_valued and len(set(series.array[:50].dropna().tolist())) <= 2
        if few and len(np.unique(as_numbers(series, name))) == 2:
            return Column(name, tuple(sorted(series.drop_duplicates().tolist())))
        return Column(name, kind=_kind(series), zone=zone_of(series))
    if kind == "categorical":
        levels = series.cat.remove_unused_categories().cat.categories.tolist()
        refuse_labelled_numbers(series.dtype, name)
    else:
        levels = series.drop_duplicates().tolist()
        refuse_text_values(levels, name)
        refuse_respelt_labels(levels, name)
        levels.sort(key=str)
    if len(levels) > min(MAX_LEVELS, max(2, len(series) / 2)):
        raise ValueError(
            f"column {name!r} has {len(levels)} levels in {len(series)} rows, like an "
            f"identifier; the limit is {MAX_LEVELS}, or half the rows. For a fixed effect of "
            "each level, pass it as absorb= to smooth_backfitting or control_function. To cluster "
            "the standard errors by it, pass it as groups="
        )
    return Column(name, tuple(levels), kind == "categorical" and series.cat.ordered)


def cluster_numbers(labels: pd.Series) -> Array:
    """A number from 0 for each row's cluster."""
    numbers, distinct = pd.factorize(labels, use_na_sentinel=False)
    if infer_dtype(labels) in ("string", "mixed", "mixed-integer"):
        refuse_respelt_labels(distinct.tolist(), str(labels.name))
    return numbers


def position_of(key: Any, names: Sequence[str]) -> int:
    """Where a column is, given its label or its position.

    With columns labelled 1, 2, 3, a position could be taken for a label. Then every number from
    zero up is a label, as in pandas.
    """
    if str(key) in names:
        return names.index(str(key))
    if isinstance(key, int | np.integer) and -len(names) <= key < len(names):
        if key < 0 or not any(str(j) in names for j in range(len(names))):
            return int(key) % len(names)
        raise ValueError(f"no column is labelled {key}; the labels are {', '.join(names)}")
    raise ValueError(f"there is no column {key!r}; the columns are {list(names)}")


class ByLabel(dict[str, Value]):
    """Results by a column's name, which is text. A label such as 2 finds the name "2"."""

    def __missing__(self, key: Any) -> Value:
        if isinstance(key, str) or str(key) not in self:
            raise KeyError(f"{key!r} is not one of {list(self)}")
        return self[str(key)]


def linear_terms(columns: Sequence[Column], X: Array) -> tuple[list[str], Array]:
    """Names and values of all the columns as linear terms."""
    parts = [column.expand(x) for column, x in zip(columns, X.T, strict=True)]
    names = [name for labels, _ in parts for name in labels]
    return names, side_by_side(len(X), (values for _, values in parts))
