"""A table that is asked for with no points must not be refused for having too many."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nplearn as npl

ROWS = 1_200


def covariates(continuous, levels=()):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"x{j}": rng.random(ROWS) for j in range(continuous)})
    for j, count in enumerate(levels):
        X[f"g{j}"] = pd.Categorical(rng.permutation(ROWS) % count).rename_categories("g{}".format)
    return X, X.x0 + 0.1 * rng.normal(size=ROWS)


@pytest.mark.parametrize(
    ("continuous", "levels", "level", "rows"),
    [
        (3, (), 0.95, 9**3),  # within the limit as it is
        (4, (), None, 9**4),
        (4, (), 0.95, 6**4),  # 7**4 is over 2,000
        (8, (), 0.95, 2**8),
        (2, (40,), 0.95, 7**2 * 40),
        (1, (40, 30), 0.95, 40 * 30),
    ],
)
def test_the_grid_is_the_finest_within_the_limit(continuous, levels, level, rows):
    X, y = covariates(continuous, levels)
    curve = npl.local_polynomial(X, y).curve
    table = curve.to_frame(level=level)
    assert len(table.drop_duplicates(list(X))) == rows
    assert [table[name].nunique() for name in X.columns[continuous:]] == list(levels)
    assert table.notna().all(axis=None)
    assert_allclose(table.estimate, curve(table[list(X)]))


def test_a_coarse_grid_has_the_middles_of_equal_intervals():
    X, y = covariates(4)
    found = npl.local_polynomial(X, y).to_frame().x2.unique()
    assert_allclose(found, X.x2.min() + np.ptp(X.x2) * np.arange(1, 12, 2) / 12)


@pytest.mark.parametrize(
    "table",
    [
        lambda X, y: npl.kde(X).to_frame(),
        lambda X, y: npl.conditional_cdf(X, y).to_frame([0.5]),
        lambda X, y: npl.conditional_cdf(X, y).quantile(0.5).to_frame(),
    ],
    ids=["density", "distribution", "quantile"],
)
def test_other_functions_of_four_variables_have_a_table(table):
    found = table(*covariates(4))
    assert len(found) == 6**4
    assert (found.lower <= found.upper).all()


def test_too_many_combinations_of_levels_are_named_as_the_cause():
    with pytest.raises(ValueError, match="2,500 combinations"):
        npl.local_polynomial(*covariates(1, (50, 50))).to_frame()
