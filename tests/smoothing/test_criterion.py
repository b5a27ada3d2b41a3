"""Trial fits for a ladder of bandwidths, against one smoother matrix for each."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nplearn as npl
from nplearn.core.sample import read_sample
from nplearn.smoothing.fast.bins import coarse_bins, even_scales
from nplearn.smoothing.tuning.choice import Chooser, with_bandwidth
from nplearn.smoothing.tuning.criterion import trial_fits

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
def test_trial_fits_are_those_of_the_smoother_matrices(columns, degree, kernel):
    sample = read_sample({"X": DATA[columns]}, None)
    bins = coarse_bins(sample, scales := even_scales(sample))
    base = Chooser(sample, bins, scales, [degree], npl.KERNELS[kernel]).first_guess
    h, rng = np.array([0.1, 0.3, 0.9]), np.random.default_rng(1)
    sums, by_node = rng.normal(size=len(bins)), rng.normal(size=(len(bins), len(bins)))
    own, (fit, crossed) = trial_fits(base, 0, h, [sums, by_node])
    for c, value in enumerate(h):
        A = with_bandwidth(base, 0, value).rows(bins.nodes)
        assert_allclose(own[:, c], A.diagonal(), atol=1e-7)
        assert_allclose(fit[:, c], A @ sums, atol=1e-7)
        assert_allclose(crossed[:, c], (A * by_node).sum(axis=1), atol=1e-7)
