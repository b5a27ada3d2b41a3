"""Nonparametric additive models and generated covariates."""

from nplearn.additive.backfitting import Convergence, backfitting, backfitting_convergence
from nplearn.additive.concurvity import concurvity
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.gam import gam
from nplearn.additive.hypotheses import additivity_test, component_test
from nplearn.additive.instrumental import instrumental
from nplearn.additive.marginal_integration import marginal_integration
from nplearn.additive.oracle import one_step, oracle
from nplearn.additive.projections import Projection, additive_projection, integration_projection
from nplearn.additive.smooth_backfitting import smooth_backfitting
from nplearn.core.cautions import (
    ConcurvityWarning,
    ConvergenceWarning,
    ExtrapolationWarning,
    IdentificationWarning,
    NplearnWarning,
    ResamplingWarning,
    SeparationWarning,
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
from nplearn.smoothing.density import Density, kde
from nplearn.smoothing.distribution import ConditionalDistribution
from nplearn.smoothing.kernels import KERNELS, boundary_kernel
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.regression import local_polynomial, smoother_matrix
from nplearn.smoothing.tuning.cross_validation import cross_validation
from nplearn.two_step.censoring import CensoredFit, censored_regression
from nplearn.two_step.control_function import ControlFunctionFit, control_function
from nplearn.two_step.garch import GarchFit, garch_in_mean
from nplearn.two_step.nonseparable import NonseparableFit, nonseparable
from nplearn.two_step.result import GeneratedFit
from nplearn.two_step.selection import SelectionFit, sample_selection
from nplearn.two_step.strength import Strength
from nplearn.two_step.structural import TriangularFit
from nplearn.two_step.treatment_effects import TreatmentFit, marginal_treatment_effect
from nplearn.two_step.two_stage import TwoStageFit, two_stage
from nplearn.two_step.volatility import VolatilityFit, stochastic_volatility

__all__ = [
    "KERNELS",
    "AdditiveFit",
    "Bandwidth",
    "CensoredFit",
    "ConcurvityWarning",
    "ConditionalDistribution",
    "ControlFunctionFit",
    "Convergence",
    "ConvergenceWarning",
    "Curve",
    "Density",
    "Estimate",
    "ExtrapolationWarning",
    "GarchFit",
    "GeneratedFit",
    "HypothesisTest",
    "IdentificationWarning",
    "LocalFit",
    "NonseparableFit",
    "NplearnWarning",
    "Projection",
    "ResamplingWarning",
    "SelectionFit",
    "SeparationWarning",
    "Strength",
    "Summary",
    "SupportWarning",
    "TreatmentFit",
    "TriangularFit",
    "TwoStageFit",
    "VolatilityFit",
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
    "gam",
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
