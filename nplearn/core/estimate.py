"""Estimated numbers, and the results of tests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array
from nplearn.core.cautions import IdentificationWarning, warn
from nplearn.core.public import Public
from nplearn.core.spread import Spread


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Public, np.lib.mixins.NDArrayOperatorsMixin, float):  # type: ignore[misc]
    """An estimated number, with its standard error computed on first use.

    It is a float, equal to its ``value``. If the data do not identify it, the value is NaN and
    ``reason`` says why.
    """

    value: float
    label: str
    uncertainty: Callable[[], Spread]
    reason: str | None = None

    _internal = "uncertainty announced"

    def __new__(cls, value: float, *fields: Any, **named: Any) -> "Estimate":
        return float.__new__(cls, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimate, (self.value, self.label, self.uncertainty, self.reason)

    @property
    def std_error(self) -> float:
        """The standard error."""
        return np.nan if self.reason else float(self.uncertainty().std_error[0])

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """A confidence interval, centred on the bias-corrected estimate."""
        if self.reason:
            return np.nan, np.nan
        lower, upper = self.uncertainty().interval(level)
        return float(lower[0]), float(upper[0])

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
    """One row for each estimate: its value, standard error and interval."""
    rows = [(e.value, e.std_error, *e.interval(level)) for e in estimates.values()]
    return pd.DataFrame(rows, list(estimates), ["estimate", "std_error", "lower", "upper"])


@dataclass(frozen=True, eq=False, repr=False)
class HypothesisTest:
    """A ``statistic``, its ``pvalue``, and any bootstrap ``draws`` under the ``null``."""

    null: str
    statistic: float
    pvalue: float
    draws: Array = field(default_factory=lambda: np.empty(0))

    def __repr__(self) -> str:
        return f"Null: {self.null}. Statistic {self.statistic:.3g}, p = {self.pvalue:.3g}"
