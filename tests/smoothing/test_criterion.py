"""Trial fits for a ladder of bandwidths, against one smoother matrix for each."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nplearn as npl
from nplearn.core.sample import read_sample
from nplearn.smoothing.fast.bins import coarse_bins, even_scales
from nplearn.smoothing.tuning.choice import Chooser, with_bandwidth
from nplearn.smoothing.tuning.criterion import Trials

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
    bins = coarse_bins(sample, scales := even_scales(sample))
    base = Chooser(sample, bins, scales, [degree], npl.KERNELS[kernel]).first_guess
    h = np.array([0.1, 0.3, 0.9])
    for value, W in zip(h, Trials(base, 0, h).weights.transpose(1, 0, 2), strict=True):
        assert_allclose(W, with_bandwidth(base, 0, value).rows(bins.nodes), atol=1e-8)
