"""The textbook against other people's software, so that it and the library cannot err together."""

import numpy as np
import pytest
from arch import arch_model
from numpy.testing import assert_allclose

from nplearn import textbook
from nplearn.course import designs
from tests.cases import Case


def arrays(name):
    case = Case(name)
    return case, case.points.squeeze(), case.X.to_numpy().squeeze(), case.y.to_numpy()


def test_density():
    case, x, X, _ = arrays("kde_1d_gaussian")
    case.check("density", textbook.kde(x, X, *case.h))


def test_local_averages():
    case, x, X, Y = arrays("nw_1d_gaussian")
    case.check("fit", textbook.nadaraya_watson(x, X, Y, *case.h))
    case.check("fit", textbook.nadaraya_watson_matrix(x, X, *case.h) @ Y)
    case, x, X, Y = arrays("nw_2d_gaussian")
    case.check("fit", textbook.local_constant(x, X, Y, case.h))


def test_local_lines():
    case, x, X, Y = arrays("ll_1d_gaussian")
    case.check("fit", textbook.local_polynomial(x, X, Y, *case.h))
    case.check("fit", textbook.smoother_matrix(x, X, *case.h) @ Y)
    case.check("gradient", textbook.local_derivative(x, X, Y, *case.h, degree=1))
    case, x, X, Y = arrays("ll_2d_gaussian")
    case.check("fit", textbook.local_linear(x, X, Y, case.h))


@pytest.mark.parametrize(("name", "degree"), [("nw", 0), ("ll", 1)])
def test_cross_validation(name, degree):
    case, _, X, Y = arrays(f"cv_criterion_{name}_1d")
    case.check("criterion", [textbook.cross_validation(X, Y, h, degree) for h in case.h])


def test_instrumental():
    case, x, X, Y = arrays("instrumental_variable")
    g = [textbook.instrumental(x, np.roll(X, -a, 1), Y, np.roll(case.h, -a)) for a in range(3)]
    case.check("g", np.transpose(g))


def test_control_function():
    case, x, XZ, Y = arrays("control_function_asf")
    X, Z = XZ.T
    V = textbook.first_stage_residuals(X, Z, case.h[0])
    case.check("control", V)
    case.check("asf", textbook.marginal_integration(x, np.c_[X, V], Y, case.h[1:]))


def test_imbens_newey():
    case, x, XZ, Y = arrays("imbens_newey_asf")
    V = np.array(case.spec["values"]["control"])
    case.check("asf", textbook.average_structural_function(x, XZ[:, 0], V, Y, case.h[2:]))


@pytest.mark.parametrize("seed", range(3))
def test_garch_variances_are_those_of_arch(seed):
    Y = designs.garch(1500, rng=seed).data.y.to_numpy()
    errors = Y - Y.mean()
    peer = arch_model(errors, mean="Zero").fit(disp="off", tol=1e-12).conditional_volatility
    # Returns as fractions, and not per cent, defeat many optimisers.
    assert_allclose(textbook.garch_variances(errors / 100), (peer / 100) ** 2, rtol=1e-4)


def test_scoring_gives_no_answer_when_the_minimum_is_on_the_boundary():
    Y = designs.garch(300, rng=201).data.y.to_numpy()
    errors = Y - Y.mean()
    assert arch_model(errors, mean="Zero").fit(disp="off").params["alpha[1]"] < 1e-6
    with pytest.raises(ValueError, match="has not settled"):
        textbook.garch_variances(errors)
