"""An influence is the matrix that its operations describe, though it never forms that matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from nplearn.core import influence
from nplearn.core.influence import Errors, Influence
from nplearn.core.least_squares import Span

N = 12
RNG = np.random.default_rng(0)
A, B, V = RNG.normal(size=(N, N)), RNG.normal(size=(N, 3)), RNG.uniform(1, 2, N)
SPAN = Span.of(V / V.mean(), B)
LINEAR_MAPS = {
    "stages": lambda e: A @ (e - V * (A.T @ e)),
    "a shared step": lambda e: (fit := A @ e) + V * fit - A @ fit,
    "centring": lambda e: e - V @ e / V.sum(),
    "one for many": lambda e: V * e.mean() + e[3:4],
    "rows": lambda e: e[V > 1.5] / 2 - e[np.flatnonzero(V > 1.5)[::-1]],
    "sparse": lambda e: sparse.csr_array(A * (A > 0)) @ e,
    "residuals": SPAN.residuals,
    "coefficients": lambda e: SPAN.coefficients(A[:, :2], e),
    "instrumental slope": lambda e: SPAN.iv_slope(A[0], e, A[1]),
}


@pytest.mark.parametrize("most", [influence.MOST_ENTRIES, 2 * N])
@pytest.mark.parametrize("name", LINEAR_MAPS)
def test_its_weights_are_what_the_same_code_makes_of_each_unit_vector(name, most, monkeypatch):
    monkeypatch.setattr(influence, "MOST_ENTRIES", most)
    errors = Influence(N, Errors(np.asarray, lambda edf: np.inf, 0))
    expected = np.column_stack([LINEAR_MAPS[name](unit) for unit in np.eye(N)])
    assert_allclose(LINEAR_MAPS[name](errors).weights(), expected, atol=1e-12)
