"""Which control suits the data: the first-stage residual, or the conditional rank.

The residual is a valid control if the same residual signals the same error whatever the
instruments. That fails for a regressor such as exp(Z + η) or max(Z + η, 0), which is how
spending and hours look. The rank is valid whenever X increases in a single error, and fails
if the outcome's error follows a residual whose spread varies.
"""

import numpy as np
from scipy import special

from nplearn.additive.concurvity import rank_basis
from nplearn.core.arrays import Array
from nplearn.core.sample import Sample
from nplearn.core.scores import cluster_scores
from nplearn.core.splines import spline_basis
from nplearn.two_step.first_stage import FirstStage
from nplearn.two_step.series_regression import generous_size, has_covariates

DEPENDENT = 0.01  # the p-value below which the residual's law counts as varying
NEGLIGIBLE = 0.05  # dependence this small, beside a part's pull on x, does no harm
CLEAR_GAIN = 12.0  # in n log RSS, which is twice a log likelihood


def residual_varies(sample: Sample, first: FirstStage) -> bool:
    """Whether the spread or the shape of the residual changes with either part of the fit.

    If neither does, the residual and the rank are the same control on two scales.
    """
    shapes = rank_basis(first.generated, 3)
    shapes -= sample.mean(shapes)
    parts = [first.instrument_index, first.covariate_index][: 1 + has_covariates(sample)]
    pvalues = []
    for part in parts:
        # In a large sample even the first stage's smoothing bias shows. It does not matter
        # beside the part's own correlation with x.
        negligible = NEGLIGIBLE * part.std() / sample.X[:, 0].std()
        for column in spline_basis(part, 5, first=2).T:
            scores = cluster_scores(sample, column - sample.mean(column)) @ shapes
            totals = np.abs(scores.sum(axis=0))
            ratios = totals / (np.linalg.norm(scores - scores.mean(axis=0), axis=0) + 1e-300)
            pvalues += list(
                np.where(totals / len(sample) > negligible, 2 * special.ndtr(-ratios), 1)
            )
    return min(pvalues) * len(pvalues) < DEPENDENT


def explains_more(
    sample: Sample,
    firsts: list[FirstStage],
    control: Array,
    rival: Array,
    separable: bool,
) -> bool:
    """Whether y is clearly better fitted with ``control`` than with its rival.

    Both are functions of (X, Z, W), and the valid one gives the regression of y on all of
    these. So it leaves the smaller sum of squares.
    """
    size = generous_size(len(sample))
    x = spline_basis(sample.X[:, 0], size)
    held = firsts[0].covariates.extended(firsts[1].covariates.Q, x)

    def log_rss(values: Array) -> float:
        v = spline_basis(values, size)
        products = [] if separable else [x[:, :2] * v[:, :1], x[:, :2] * v[:, 1:2]]
        span = held.extended(v, *products)
        return float(np.log(sample.mean_square(span.residuals(sample.y)) + 1e-300))

    return len(sample) * (log_rss(rival) - log_rss(control)) > CLEAR_GAIN
