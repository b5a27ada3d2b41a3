"""Our GARCH(1, 1) estimates are those of the arch package."""

import numpy as np
import pytest
from arch import arch_model
from arch.data import nasdaq, sp500
from numpy.testing import assert_allclose

import nplearn as npl
from nplearn.course import designs
from nplearn.two_step.garch_likelihood import fit_garch


def returns(source):
    return np.diff(np.log(source.load()["Adj Close"].to_numpy()))


SERIES = {
    "S&P 500": lambda: returns(sp500),
    "Nasdaq, one year": lambda: returns(nasdaq)[:250],
    "simulated": lambda: designs.garch(1_000, rng=3).data["y"].to_numpy(),
    "a crash": lambda: np.where(np.arange(800) == 500, -0.2, returns(sp500)[1_000:1_800]),
}


@pytest.mark.parametrize("name", SERIES)
@pytest.mark.parametrize("is_later_round", [False, True])
def test_the_likelihood_is_as_high_as_that_of_arch(name, is_later_round):
    y = SERIES[name]()
    errors = (y - y.mean()) / y.std()
    start = fit_garch(errors + 0.05)[0] if is_later_round else None
    parameters, h, fault = fit_garch(errors, start)
    model = arch_model(errors, mean="zero", rescale=False)
    at_ours, peer = model.fix(parameters), model.fit(disp="off", tol=1e-12)
    assert fault is None
    assert_allclose(h, at_ours.conditional_volatility**2)
    assert at_ours.loglikelihood > peer.loglikelihood - 1e-4


def test_with_no_premium_the_parameters_have_the_standard_errors_of_arch():
    """Ours rest on 316 stretches of time, which gives them a random error of 4%."""
    y = designs.garch(100_000, premium=0).data["y"]
    peer = arch_model(y, rescale=False).fit(disp="off").std_err.iloc[1:]
    ours = npl.garch_in_mean(y).parameters.values()
    assert_allclose([estimate.std_error for estimate in ours], peer, rtol=0.12)


@pytest.mark.filterwarnings("ignore::nplearn.ConvergenceWarning")  # now and then, at this premium
def test_the_band_of_the_mean_is_as_wide_as_the_estimate_varies():
    """With 150 series, the standard deviation has a Monte Carlo error of 6%."""
    at = np.array([[0.7], [1.0], [1.5]])
    series = (designs.garch(3_000, premium=1, rng=seed).data["y"] for seed in range(150))
    spreads = [npl.garch_in_mean(y).mean.uncertainty(at) for y in series]
    errors = np.mean([spread.std_error for spread in spreads], axis=0)
    assert_allclose(errors, np.std([spread.centre for spread in spreads], axis=0), rtol=0.18)


@pytest.mark.parametrize("option", [{"block": 50}, {"draws": 20}])
def test_either_option_of_the_bootstrap_asks_for_it(option):
    fit = npl.garch_in_mean(designs.garch(2_000).data["y"], **option)
    assert "resamples of blocks" in fit.inference.description
