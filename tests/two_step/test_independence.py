"""What is asked of a fit does not change, slow down or break what is asked next."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nplearn as npl
from nplearn.course import designs
from nplearn.two_step.draws import Reweighting

DATA = designs.treatment(1000).data


def treatment(draws=None):
    return npl.marginal_treatment_effect(DATA.d, DATA.y, instruments=DATA.z, draws=draws)


either_way = pytest.mark.parametrize("draws", [None, 40])


@pytest.fixture
def runs(monkeypatch):
    """A list that grows by one for each round of refits."""
    calls, root = [], Reweighting.root
    monkeypatch.setattr(Reweighting, "root", lambda *given: calls.append(1) or root(*given))
    return calls


@either_way
def test_a_policy_that_passes_one_only_at_other_propensities_has_an_interval(draws):
    fit = treatment(draws)
    cap = np.quantile(fit.propensity, 0.6)
    effect = fit.policy_effect(lambda p: np.where(fit.propensity <= cap, p / cap, p))
    assert 0 < effect.std_error < 1
    assert_array_equal(fit.mte.band(0.5), treatment(draws).mte.band(0.5))


@either_way
def test_a_policy_that_fails_at_other_propensities_breaks_nothing_else(draws):
    fit = treatment(draws)

    def only_here(p):
        return np.sqrt(p) if np.array_equal(p, fit.propensity) else np.full(len(p), np.nan)

    effect = fit.policy_effect(only_here)
    with pytest.raises((RuntimeError, ValueError), match="policy must return a number"):
        effect.interval()
    assert_array_equal(fit.mte.band(0.5), treatment(draws).mte.band(0.5))


@either_way
def test_a_fit_pickles_after_a_lambda_policy(draws):
    fit = treatment(draws)
    fit.policy_effect(lambda p: p**0.5).interval()
    assert_array_equal(pickle.loads(pickle.dumps(fit)).mte.band(0.5), fit.mte.band(0.5))


@either_way
def test_the_ate_is_the_late_of_everyone(draws):
    fit = treatment(draws)
    assert_allclose(fit.late(0, 1).interval(), fit.ate.interval(), atol=1e-9)


@pytest.mark.parametrize(("draws", "expected"), [(None, 0), (40, 1)])
def test_the_summary_and_the_table_need_no_refits_or_share_one_run(runs, draws, expected):
    fit = treatment(draws)
    fit.summary(), fit.to_frame(), fit.flatness_test()
    assert len(runs) == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("estimator", [npl.two_stage, npl.control_function])
def test_a_useless_instrument_beside_a_binary_one_changes_nothing(estimator, seed):
    rng = np.random.default_rng(seed)
    offer, (noise, v, e) = rng.integers(2, size=800), rng.normal(size=(3, 800))
    x, fits = 1.5 * offer + v, []
    for instruments in {"offer": offer}, {"noise": noise, "offer": offer}:
        with pytest.warns(npl.WeakInstrumentWarning, match="'offer', is binary"):
            fits.append(estimator(x, x + v + e, instruments=instruments))
    assert_allclose(*(fit.average_derivative.interval() for fit in fits))
    assert fits[1].summary().facts["instruments left out"] == "noise"


def test_a_useless_instrument_does_not_give_a_binary_one_an_mte():
    noise, v, e = np.random.default_rng(0).uniform(size=(3, 1000))
    offer = np.arange(1000) % 2
    with pytest.warns(npl.WeakInstrumentWarning, match="'offer', is binary"):
        fit = npl.marginal_treatment_effect(
            v < 0.2 + 0.5 * offer, e, instruments={"offer": offer, "noise": noise}
        )
    assert np.isnan(fit.mte.support).all()


def test_a_useful_instrument_beside_a_binary_one_stays():
    z, v, e = np.random.default_rng(0).normal(size=(3, 800))
    offer = np.arange(800) % 2
    x = offer + 0.3 * z + v
    fit = npl.two_stage(x, x + e, instruments={"offer": offer, "z": z})
    assert list(fit.first_stage.components) == ["z"]
