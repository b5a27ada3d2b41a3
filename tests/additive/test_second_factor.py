"""Both ways of solving for a second factor's effects give least squares on explicit dummies."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import nplearn as npl
from nplearn.core import effects, second_factor

WORKER = np.arange(1_200) // 4


def few_movers(rng):
    """Many connected sets, some of them a single firm."""
    is_new_job = (rng.random(len(WORKER)) < 0.1) | (np.arange(len(WORKER)) % 4 == 0)
    return rng.integers(90, size=is_new_job.sum())[is_new_job.cumsum() - 1]


FIRMS = {
    "well mixed": lambda rng: rng.integers(60, size=len(WORKER)),
    "few movers": few_movers,
    "a chain": lambda rng: (np.arange(len(WORKER)) + 2) // 8,
    "no movers": lambda rng: WORKER // 5,
}


@pytest.fixture(params=["factorised", "iterated"])
def method(request, monkeypatch):
    if request.param == "iterated":
        monkeypatch.setattr(effects, "MOST_DENSE_LEVELS", 0)


@pytest.mark.usefixtures("method")
@pytest.mark.parametrize("design", FIRMS)
def test_the_effects_explain_what_dummies_explain(design):
    rng = np.random.default_rng(0)
    labels = pd.DataFrame({"worker": WORKER, "firm": FIRMS[design](rng)})
    w = np.exp(rng.normal(size=len(labels)))
    # The last columns are absorbed whole, by one factor or the other, or are zero.
    noise = rng.normal(size=(len(labels), 20))
    D = np.column_stack([noise, np.sin(labels), np.ones(len(labels)), np.zeros(len(labels))])
    F = pd.get_dummies(labels.astype("category")).to_numpy(float)
    alpha, _, rank, _ = np.linalg.lstsq(F * w[:, None] ** 0.5, D * w[:, None] ** 0.5, rcond=1e-10)

    found = effects.FixedEffects.of(labels, w)
    assert found.count == rank
    assert_allclose(found.within(D), D - F @ alpha, atol=1e-7)
    sums = sparse.csr_array(found.F.T @ (w[:, None] * D))
    assert_allclose(found.cross_products(sums), (D.T * w) @ F @ alpha, atol=1e-8 * w.sum())


@pytest.mark.usefixtures("method")
@pytest.mark.parametrize("design", ["well mixed", "few movers", "a chain"])
def test_a_column_that_is_nearly_absorbed_keeps_its_coefficient(design):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"worker": WORKER, "firm": FIRMS[design](rng)})
    F = pd.get_dummies(data.astype("category")).to_numpy(float)
    noise = rng.normal(size=(3, len(data)))
    data["x"], data["z"] = np.cos(data.firm) + 1e-3 * noise[0], noise[1]
    data["y"] = 2 * data.x + data.z + 1e-3 * noise[2]
    expected = np.linalg.lstsq(np.column_stack([data.x, data.z, F]), data.y, rcond=1e-10)[0][:2]

    fit = npl.gam("y ~ x + z | worker + firm", data)
    for estimate, value in zip(fit.coefficients.values(), expected, strict=True):
        assert abs(estimate - value) < 0.01 * estimate.std_error


def test_an_iteration_that_does_not_settle_is_refused(monkeypatch):
    monkeypatch.setattr(effects, "MOST_DENSE_LEVELS", 0)
    monkeypatch.setattr(second_factor, "MOST_ITERATIONS", 3)
    x, y = np.random.default_rng(2).normal(size=(2, len(WORKER)))
    data = pd.DataFrame({"worker": WORKER, "firm": FIRMS["a chain"](None), "x": x, "y": y})
    with pytest.raises(ValueError, match="too few rows connect"):
        npl.gam("y ~ x | worker + firm", data)
