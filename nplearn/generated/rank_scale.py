"""The scale on which a control function of a rank is smoothed.

Ranks squeeze the tails, where λ is then too steep to fit. What λ misses goes to the
structural function, the more so the weaker the instruments. So a rank is taken back to
about the residual that has it, which leaves an additive model the same.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from nplearn.core.arrays import Array

KNOTS = 11


@dataclass(frozen=True, eq=False)
class RankScale:
    """A smooth quantile function of the residuals, interpolated in normal scores."""

    edge: float
    quantiles: Any

    @classmethod
    def of(cls, residuals: Array) -> "RankScale":
        edge = 0.5 / len(residuals)
        scores = np.linspace(1, -1, KNOTS) * special.ndtri(edge)
        return cls(edge, PchipInterpolator(scores, np.quantile(residuals, special.ndtr(scores))))

    def __call__(self, ranks: Array) -> Array:
        return self.quantiles(special.ndtri(np.clip(ranks, self.edge, 1 - self.edge)))
