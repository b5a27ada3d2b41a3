"""How far the instruments move the propensity, apart from what the covariates add."""

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.sample import Sample
from nplearn.two_step.propensity import Propensity

WIDEST_GAP = 0.15  # across a wider step in the propensity, the MTE has no identified shape


def propensity_range(
    propensity: Propensity, tolerance: float, rows: Array | slice = slice(None)
) -> tuple[float, float]:
    """The range of the propensity in some rows, less the five most extreme at each end.

    A row counts only as far as its instruments, and not its covariates, took it from the
    average propensity. Noise does not count either: the most lenient of many judges was also
    lucky. An end within ``tolerance`` of 0 or 1 counts as reaching it.
    """
    first = propensity.first
    pull = first.instrument_index + first.covariate_index - first.covariate_index.mean()
    counts = np.minimum(np.abs(first.instrument_index) / (np.abs(pull) + 1e-12), 1)[rows]
    cut = min(max(5, len(counts) // 500) + 0.5, counts.sum() / 4)

    def least(values: Array) -> float:
        order = np.argsort(values)
        return float(values[order[np.searchsorted(counts[order].cumsum(), cut)]])

    low, high = (
        sign * least((sign * propensity.left_out + propensity.margin)[rows]) for sign in (1, -1)
    )
    return 0.0 if low <= tolerance else low, 1.0 if high >= 1 - tolerance else high


def jumps(sample: Sample, propensity: Propensity) -> Array | None:
    """Each row's least and greatest propensity, if the instruments move it only by leaps.

    A binary offer is the usual case. The propensities of people with different covariates then
    fill an interval, but no one's own changes gradually, so no slope is identified.
    """
    Z = sample.X[:, sample.roles["instruments"]]
    if not sample.roles["covariates"] and len(np.unique(propensity.values.round(9))) > 2:
        return None  # the gaps in the propensity say the same
    if len(np.unique(Z[:200], axis=0)) > 1 / WIDEST_GAP:
        return None
    value = np.unique(Z, axis=0, return_inverse=True)[1].ravel()
    if value.max() >= 1 / WIDEST_GAP:
        return None
    parts = np.bincount(value, propensity.first.instrument_index) / np.bincount(value)
    reached = propensity.at(np.sort(parts))
    steps = np.diff(reached)
    # Where treatment is rare, a step can be short and still cross most of the propensities.
    gradual = min(WIDEST_GAP, np.ptp(np.quantile(propensity.values, [0.05, 0.95])) / 3)
    return reached[:, [0, -1]] if steps[steps <= gradual].sum() < steps.sum() / 4 else None
