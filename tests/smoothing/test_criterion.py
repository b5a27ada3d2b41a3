"""Trial fits for a ladder of bandwidths, against one smoother matrix for each."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nplearn as npl
from nplearn.core.sample import read_sample
from nplearn.smoothing.fast.ruler import coarse_bins, even_scales
from nplearn.smoothing.tuning.choice import Chooser, with_bandwidth
from nplearn.smoothing.tuning.trials import Trials

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": RNG.normal(size=200),
        "skewed": RNG.lognormal(size=200),
        "kind": RNG.choice(list("abc"), 200),
    }
)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("degree", range(3))
@pytest.mark.parametrize("columns", [["x"], ["skewed"], ["skewed", "x"], ["kind", "x"]])
def test_the_trials_are_the_smoother_matrices(columns, degree, kernel):
    sample = read_sample({"X": DATA[columns]}, None)
    bins = coarse_bins(sample, scales=(scales := even_scales(sample)))
    base = Chooser(sample, bins, scales, [degree], npl.KERNELS[kernel]).first_guess
    h = np.array([0.9, 0.9 / 2**0.5, 0.45, 0.3, 0.1])  # the second and third are found by squaring
    sums, noise = RNG.normal(size=(3, len(bins))), np.cov(RNG.normal(size=(len(bins), 9)))
    trials = Trials(base, 0, h)
    # The second call reuses the moments of the first.
    fits = np.vstack([trials.fits(sums[:2]), trials.fits(sums[2:])])
    leverages = trials.trace(np.eye(len(bins))[0]), trials.trace(bins.mass)
    for c, value in enumerate(h):
        W = with_bandwidth(base, 0, value).rows(bins.nodes)
        assert_allclose(fits[:, c], sums @ W.T, atol=1e-8)
        assert_allclose(leverages[0][c], W[0, 0], atol=1e-8)
        assert_allclose(leverages[1][c], W.diagonal() @ bins.mass, atol=1e-8)
        assert_allclose(trials.trace(noise)[c], np.trace(W @ noise), atol=1e-8)
