"""The conditional rank by distribution regression, and the probits behind it."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import nplearn as npl
from nplearn.two_step.probit import linear_probit


@pytest.mark.parametrize("seed", range(20))
def test_a_probit_on_long_tailed_columns_reaches_the_maximum_likelihood(seed):
    rng = np.random.default_rng(seed)
    B = sm.add_constant(rng.standard_t(2, size=(1000, 3)))
    # A few outcomes go against the index, however extreme it is.
    outcome = rng.random(1000) < 0.02 + 0.96 * special.ndtr(B @ [0.5, 1, -1, 0])

    def loss(b):
        return -special.log_ndtr(np.where(outcome, 1, -1) * (B @ b)).sum()

    coefficients, _ = linear_probit(B, outcome, np.ones(1000), np.zeros(4))
    assert_allclose(coefficients, optimize.minimize(loss, np.zeros(4)).x, atol=2e-3)


@pytest.mark.parametrize("seed", range(5))
def test_ranks_stay_sound_where_an_outer_threshold_is_never_crossed(seed):
    z, w, v = np.random.default_rng(seed).normal(size=(3, 500))
    x = np.exp(z + w + 0.3 * v)
    fit = npl.control_function(x, x + v, instruments=z, covariates=w, control="rank")
    # The yardstick knows that x's normal score is linear in z and w.
    linear = sm.OLS(special.ndtri(stats.rankdata(x) / 501), sm.add_constant(np.c_[z, w])).fit()
    ours, yardstick = (stats.spearmanr(found, v)[0] for found in (fit.generated, linear.resid))
    assert ours > yardstick - 0.03


@pytest.mark.parametrize("seed", range(4))
def test_a_lone_unlikely_outcome_does_not_stop_the_propensity_from_settling(seed):
    """Full steps would swing between calling its neighbours sure and impossible, and warn."""
    z, v, e = np.random.default_rng(seed).normal(size=(3, 1000))
    treated = v < z
    treated[np.argsort(z)[:12]] = np.arange(12) == 0
    fit = npl.marginal_treatment_effect(treated, e, instruments=z)
    assert np.abs(fit.propensity - special.ndtr(z)).mean() < 0.05
    assert np.isfinite(fit.mte.band(0.5)).all()
