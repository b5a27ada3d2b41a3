"""Nonparametric additive models and generated covariates."""

from nplearn.additive.backfitting import backfitting, backfitting_convergence
from nplearn.additive.concurvity import concurvity
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.hypotheses import additivity_test, component_test
from nplearn.additive.instrumental import instrumental
from nplearn.additive.marginal_integration import marginal_integration
from nplearn.additive.oracle import one_step, oracle
from nplearn.additive.projections import additive_projection, integration_projection
from nplearn.additive.smooth_backfitting import smooth_backfitting
from nplearn.core.cautions import (
    ConcurvityWarning,
    ConvergenceWarning,
    ExtrapolationWarning,
    IdentificationWarning,
    NplearnWarning,
    ResamplingWarning,
    SupportWarning,
    WeakInstrumentWarning,
)
from nplearn.core.curve import Curve
from nplearn.core.estimate import Estimate, HypothesisTest
from nplearn.core.resampling import bootstrap
from nplearn.core.summary import Summary
from nplearn.course.slider import explore
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.conditional_cdf import conditional_cdf
from nplearn.smoothing.cross_validation import cross_validation
from nplearn.smoothing.density import kde
from nplearn.smoothing.kernels import KERNELS, boundary_kernel
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.regression import local_polynomial, smoother_matrix
from nplearn.two_step.censoring import censored_regression
from nplearn.two_step.control_function import control_function
from nplearn.two_step.garch import garch_in_mean
from nplearn.two_step.nonseparable import nonseparable
from nplearn.two_step.selection import sample_selection
from nplearn.two_step.treatment_effects import marginal_treatment_effect
from nplearn.two_step.two_stage import two_stage
from nplearn.two_step.volatility import stochastic_volatility

__all__ = [
    "KERNELS",
    "AdditiveFit",
    "Bandwidth",
    "ConcurvityWarning",
    "ConvergenceWarning",
    "Curve",
    "Estimate",
    "ExtrapolationWarning",
    "HypothesisTest",
    "IdentificationWarning",
    "LocalFit",
    "NplearnWarning",
    "ResamplingWarning",
    "Summary",
    "SupportWarning",
    "WeakInstrumentWarning",
    "additive_projection",
    "additivity_test",
    "backfitting",
    "backfitting_convergence",
    "bootstrap",
    "boundary_kernel",
    "censored_regression",
    "component_test",
    "concurvity",
    "conditional_cdf",
    "control_function",
    "cross_validation",
    "explore",
    "garch_in_mean",
    "instrumental",
    "integration_projection",
    "kde",
    "local_polynomial",
    "marginal_integration",
    "marginal_treatment_effect",
    "nonseparable",
    "one_step",
    "oracle",
    "sample_selection",
    "smooth_backfitting",
    "smoother_matrix",
    "stochastic_volatility",
    "two_stage",
]
