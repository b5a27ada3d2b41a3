"""Typed numbers against data that were stored in single precision.

Stata and Parquet files often hold float32, in which 0.1 is 0.10000000149. A limit or a level that
the user types as 0.1 must still be that value, even if the column has since been widened.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nplearn.core.arrays import Array


def in_single_precision(values: ArrayLike) -> Array:
    """The nearest float32 to each value, as a float64."""
    with np.errstate(over="ignore"):  # a huge value becomes infinite, and so matches no datum
        return np.asarray(values, dtype=float).astype(np.float32).astype(float)


def as_stored(typed: ArrayLike, stored: ArrayLike) -> Array:
    """``stored`` where either number is the other in single precision, and otherwise ``typed``."""
    same = (in_single_precision(typed) == stored) | (in_single_precision(stored) == typed)
    return np.where(same, stored, typed)


def at_the_precision_of(data: Array, typed: ArrayLike) -> Array:
    """``typed``, rounded to single precision if all the data are numbers of that kind."""
    is_single = (in_single_precision(data) == data).all()
    return in_single_precision(typed) if is_single else np.asarray(typed, dtype=float)


def as_typed(value: Any) -> Any:
    """A float32 as the short decimal that it stands for. Any other value stays as it is."""
    is_single = isinstance(value, float) and in_single_precision(value) == value
    return float(str(np.float32(value))) if is_single and not value.is_integer() else value
