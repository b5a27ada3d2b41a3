"""The limits at which a response is censored, and the checks that the data agree with them."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.masses import end_masses
from nplearn.core.precision import as_stored, as_typed
from nplearn.core.sample import Sample


@dataclass(frozen=True)
class Limits:
    """An end at which nothing is censored is infinite."""

    low: float
    high: float

    @property
    def origin(self) -> float:
        """What the mean of y is measured from."""
        return self.low if self.low > -np.inf else 0.0

    @property
    def label(self) -> str:
        return "mean above the limit" if self.low > -np.inf else "mean of the response"

    def shifted(self) -> "Limits":
        """The limits of y less the origin."""
        return Limits(self.low - self.origin, self.high - self.origin)

    def inside(self, y: Array) -> Array:
        """One for an uncensored row, and zero for the others."""
        return ((y > self.low) & (y < self.high)).astype(float)

    def facts(self, y: Array) -> dict[str, int]:
        ends = [end for end in (self.low, self.high) if np.isfinite(end)]
        if len(ends) == 1:
            return {"censored": int((y == ends[0]).sum())}
        return {f"censored at {end:g}": int((y == end).sum()) for end in ends}


def read_limits(limit: Any, sample: Sample) -> Limits:
    """Check ``limit``, and that the response is censored there and nowhere else."""
    pair = tuple(limit) if isinstance(limit, tuple | list | np.ndarray) else (limit, None)
    ends = [far if end is None else end for end, far in zip(pair, (-np.inf, np.inf), strict=False)]
    if len(pair) != 2 or not all(isinstance(end, Real) for end in ends) or not ends[0] < ends[1]:
        raise ValueError(
            f"limit must be a number, or a pair (low, high) of numbers or None; got {limit!r}"
        )
    y, name = sample.y, sample.response
    ends = as_stored(ends, [y.min(), y.max()]).tolist()
    limits = Limits(*ends)
    piles = end_masses(y)
    extremes = float(y.min()), float(y.max())
    at_the_ends = [as_typed(end) if end in (*piles, *ends) else None for end in extremes]
    advice = f"If it is censored there, pass limit={tuple(at_the_ends)}"
    for pile in piles:
        if pile not in ends:
            raise ValueError(
                f"{name!r} has {(y == pile).sum()} rows piled up at {pile:g}, the "
                f"{'top' if pile == y.max() else 'bottom'} of its range, which limit={limit!r} "
                f"does not declare as such. {advice}"
            )
    if y.min() < limits.low or y.max() > limits.high:
        hint = f". {advice}" if piles else ""
        raise ValueError(
            f"{name!r} cannot be censored at limit={limit!r}, as it runs from {y.min():g} to "
            f"{y.max():g}. One number is a lower limit, and (None, high) is a top code{hint}"
        )
    if not 20 <= (count := int(limits.inside(y).sum())) <= len(y) - 10:
        raise ValueError(
            f"{name!r} must be censored at limit={limit!r}, with at least 10 rows there and 20 "
            f"that are not; it has {len(y) - count} and {count}"
        )
    return limits
