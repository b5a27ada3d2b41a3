"""The generated-covariate models against np and localIV."""

import pytest
from numpy.testing import assert_allclose

import nplearn as npl
from tests.cases import Case


def test_control_function():
    case = Case("control_function_asf")
    d = case.data
    # The case does not trim, so part of its averaging is off the data.
    with pytest.warns(npl.SupportWarning):
        fit = npl.control_function(
            d.x,
            d.y,
            instruments=d.z,
            method="integration",
            first_stage="kernel",
            first_bandwidth=case.h[0],
            bandwidth=case.h[1:],
        )
    case.check("control", fit.generated)
    case.check("asf", fit.structural(case.points))


def test_imbens_newey():
    case = Case("imbens_newey_asf")
    d = case.data
    # The case ranks x itself with a smoothed indicator; our default ranks its residual.
    control = npl.conditional_cdf(d.z, d.x, bandwidth=case.h[1], smoothing=case.h[0]).ranks
    case.check("control", control)
    # It also integrates whether or not there is common support, hence tolerance=1.
    fit = npl.nonseparable(
        d.x, d.y, instruments=d.z, control=control, bandwidth=case.h[2:], tolerance=1
    )
    case.check("asf", fit.structural(case.points))


def test_marginal_treatment_effect():
    case = Case("mte_kernel")
    d = case.data
    p = npl.local_polynomial(d.z, d.d, degree=0, bandwidth=case.h[0]).fitted
    case.check("propensity", p)
    fit = npl.marginal_treatment_effect(
        d.d, d.y, instruments=d.z, propensity=p, degree=1, bandwidth=case.h[1], tolerance=0.15
    )
    case.check("mte", fit.mte(case.points))


def test_partially_linear_local_iv():
    case = Case("mte_local_iv")
    d, peer = case.data, case.spec["values"]
    fit = npl.marginal_treatment_effect(
        d.d, d.y, instruments=d.z, covariates=d.x, linear="x", propensity="probit", bandwidth=case.h
    )
    probit = fit.first_stage
    case.check(
        "probit", [probit.intercept, probit.coefficients["x"].value, probit.coefficients["z"].value]
    )
    case.check("propensity", fit.propensity)
    # The peer removes P from the covariates with loess, and we by smooth backfitting, so
    # the two gains differ by definition. Given the peer's, our last step must match it.
    p = fit.propensity
    kept = (p >= 0.005) & (p <= 0.995)
    rest = d.y - d.x * peer["beta0"] - d.x * p * (peer["beta1"] - peer["beta0"])
    slope = npl.local_polynomial(p[kept], rest[kept], degree=2, bandwidth=case.h).derivative(
        case.points
    )
    case.check("k_prime", slope)
    assert_allclose(fit.estimates["gain from x"].value, peer["beta1"] - peer["beta0"], atol=0.015)
    assert_allclose(fit.mte(case.points), peer["mte"], atol=0.015)
