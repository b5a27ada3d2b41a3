"""Estimated numbers, and the results of tests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from nplearn.core.arrays import Array
from nplearn.core.cautions import IdentificationWarning, warn
from nplearn.core.public import Public
from nplearn.core.spread import Spread


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Public, np.lib.mixins.NDArrayOperatorsMixin, float):  # type: ignore[misc]
    """An estimated number, with its standard error computed on first use.

    It is a float, equal to its ``value``. Its standard error, interval and p-value agree as those
    of least squares do. If the data do not identify it, they are all NaN and ``reason`` says why.
    """

    value: float
    label: str
    uncertainty: Callable[[], Spread]
    reason: str | None = None

    _internal = "uncertainty announced spread"

    def __new__(cls, value: float, *fields: Any, **named: Any) -> "Estimate":
        return float.__new__(cls, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimate, (self.value, self.label, self.uncertainty, self.reason)

    @cached_property
    def spread(self) -> Spread:
        """The sampling distribution from which the three figures below all come."""
        if self.reason:
            return Spread(np.full(1, np.nan), np.full((1, 1), np.nan))
        return self.uncertainty().around(np.array([self.value]))

    @property
    def std_error(self) -> float:
        """The standard error. It includes the estimated smoothing bias."""
        return float(self.spread.std_error[0])

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """A confidence interval: the value, plus and minus a t quantile of standard errors."""
        lower, upper = self.spread.interval(level)
        return float(lower[0]), float(upper[0])

    @property
    def pvalue(self) -> float:
        """The two-sided p-value of zero. It is below 0.05 just when the 95% interval omits zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.abs(self.spread.centre) / self.spread.std_error
        return float(2 * special.stdtr(self.spread.local_df, -ratio)[0])

    def announced(self) -> "Estimate":
        """The estimate itself, after a warning if it is not identified."""
        if self.reason:
            warn(f"{self.label} is NaN: {self.reason}", IdentificationWarning)
        return self

    __hash__ = float.__hash__

    def __format__(self, specification: str) -> str:
        return format(self.value, specification)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kw: Any) -> Any:
        # Arithmetic then gives numpy's floats, which have methods such as round.
        if isinstance(kw.get("out", [None])[0], Estimate):
            del kw["out"]  # e += 1 makes a new number, as for any float
        plain = [x.value if isinstance(x, Estimate) else x for x in inputs]
        return getattr(ufunc, method)(*plain, **kw)

    def __repr__(self) -> str:
        return f"{self.label} = {self.value:.4g}" + (f" ({self.reason})" if self.reason else "")

    __str__ = __repr__


def estimates_table(estimates: Mapping[str, Estimate], level: float = 0.95) -> pd.DataFrame:
    """One row for each estimate: its value, standard error, interval and p-value."""
    rows = [(e.value, e.std_error, *e.interval(level), e.pvalue) for e in estimates.values()]
    return pd.DataFrame(
        rows, list(estimates), ["estimate", "std_error", "lower", "upper", "pvalue"]
    )


@dataclass(frozen=True, eq=False, repr=False)
class HypothesisTest:
    """A ``statistic``, its ``pvalue``, and any bootstrap ``draws`` under the ``null``."""

    null: str
    statistic: float
    pvalue: float
    draws: Array = field(default_factory=lambda: np.empty(0))

    def __repr__(self) -> str:
        return f"Null: {self.null}. Statistic {self.statistic:.3g}, p = {self.pvalue:.3g}"
