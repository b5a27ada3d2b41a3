"""Whether a fit is the lectures' formula, or bins the data and takes safeguards.

Each public function decides this once, from its ``bandwidth`` and the number of rows. Everything
below it is handed the decision.
"""

from dataclasses import dataclass
from typing import Any

from nplearn.smoothing.bandwidth import is_automatic

EXACT_ROWS = 2_000  # up to here an n-by-n smoother matrix is quick, so nothing need be binned


@dataclass(frozen=True)
class Plan:
    """How a fit may depart from its formula."""

    binned: bool  # the data are replaced by bins, and a curve is stored as a spline
    safeguards: bool  # a ridge steadies the fit, skewed columns are rescaled, gaps are bridged
    stiffness: float = 0.0  # what the ridge on a local quadratic's curvature has beyond the usual

    @classmethod
    def formula(cls, rows: int) -> "Plan":
        """The plain formula: exact on a small sample, and on fine bins otherwise."""
        return cls(binned=rows > EXACT_ROWS, safeguards=False)

    @classmethod
    def of(cls, bandwidth: Any, rows: int) -> "Plan":
        """Safeguards belong to "auto", and to a bandwidth that "auto" chose."""
        return AUTOMATIC if is_automatic(bandwidth) else cls.formula(rows)


AUTOMATIC = Plan(binned=True, safeguards=True)
