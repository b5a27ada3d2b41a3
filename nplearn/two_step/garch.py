"""Semiparametric GARCH-in-mean: Y_t = m(h_t) + ε_t, with h_t = ω + α ε²_{t-1} + β h_{t-1}.

The covariate h depends on the very m that we want, so the two are fitted in turn.
"""

from dataclasses import dataclass, replace

import numpy as np

from nplearn.core.arrays import Array, Data, Seed
from nplearn.core.cautions import ConvergenceWarning, check_count, warn
from nplearn.core.curve import Curve
from nplearn.core.estimate import Estimate
from nplearn.core.influence import Influence
from nplearn.core.least_squares import Span
from nplearn.core.noise import errors_behind
from nplearn.core.options import AutoBandwidths
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.first_stage import influence_of_sums
from nplearn.two_step.garch_likelihood import fit_garch, variance_gradients
from nplearn.two_step.inference import DEFAULT_DRAWS, Inference, Target, sharing_refits
from nplearn.two_step.result import GeneratedFit
from nplearn.two_step.returns import read_returns
from nplearn.two_step.stages import Stages, Tuner
from nplearn.two_step.units import RowErrors, Units

VARIANCE = "conditional variance"
PARAMETERS = ("omega", "alpha", "beta")
MAX_ROUNDS = 30  # rounds that settle at all usually do so in five
# With α under this many standard errors, β is barely identified and the estimates are far from
# normal. The expansion's intervals are then too short, so the bands come from refits.
WEAK_ALPHA = 4


@dataclass(frozen=True, eq=False)
class InMean:
    """The variance parameters, the variances that they imply, and the regression on those."""

    parameters: Array
    generated: Array
    second: LocalFit | None  # None if the variance is constant
    rounds: int
    mean_return: float
    faults: list[str]  # what the optimiser said whenever it did not converge
    first: None = None

    @property
    def bandwidth(self) -> Bandwidth:
        assert self.second
        return self.second.bandwidth

    def mean(self, h: Array) -> Array:
        return self.second.curve.evaluate(h) if self.second else np.full(len(h), self.mean_return)

    def parameter(self, k: int) -> float:
        return float(self.parameters[k])


def solve(sample: Sample, stages: Stages) -> InMean:
    y, unit, bandwidth = sample.y, float(sample.y.std()), stages.given["second"]
    mean, parameters, second, faults = np.full(len(y), y.mean()), None, None, []
    for rounds in range(1, MAX_ROUNDS + 1):
        parameters, h, fault = fit_garch((y - mean) / unit, parameters)
        h *= unit**2
        faults += [fault] if fault else []
        if np.ptp(h[len(h) // 10 :]) < 0.05 * h.mean():
            second = None  # a variance that hardly changes has a flat curve
            break
        # Weighting by 1/h stops the noisiest periods from deciding the fit.
        columns = replace(sample, index=None).select([]).adding(h, VARIANCE).reweighted(1 / h)
        if rounds == 1:
            # The parametric start: a mean that is linear in the variance.
            mean = np.polynomial.Polynomial.fit(h, y, 1, w=h**-0.5)(h)
            continue
        second = stages.local("second", columns, bandwidth, 1, precision=True)
        bandwidth = second.bandwidth  # chosen once, so that the rounds settle
        change, mean = np.abs(second.fitted - mean).mean(), second.fitted
        if change < 1e-3 * unit:
            break
    estimates = np.array([unit**2, 1, 1]) * np.asarray(parameters)
    return InMean(estimates, h, second, rounds, y.mean(), faults)


class InMeanExpansion:
    """Each method gives the influence of the method of ``InMean`` that has its name.

    To first order the quasi-likelihood is least squares of ε² / h - 1 on the derivatives of log h.
    Its error then moves each h, and so the curve. We leave out the way back, from the curve to the
    variances: an error in the mean enters ε² times -2ε, which averages to zero.
    """

    def __init__(self, model: InMean, per_row: RowErrors) -> None:
        assert model.second
        self.second, h = model.second, model.generated
        sample, errors = replace(self.second.sample, weights=np.ones(len(h))), self.second.residuals
        gradients = variance_gradients(errors, h, model.parameters[2])
        regressors = gradients / h[:, None]
        sizes = np.linalg.norm(regressors, axis=0)
        least_squares = np.linalg.pinv(regressors / sizes) / sizes[:, None]
        span = Span.of(sample.weights, regressors[:, 1:])  # with these, ω only adds a constant
        self.theta = least_squares @ (errors_behind(sample, errors**2 / h - 1, span) * per_row)
        self.sums = influence_of_sums(self.second, per_row, gradients @ self.theta)

    def mean(self, h: Array) -> Influence:
        return self.second.influence(self.sums, h)

    def parameter(self, k: int) -> Influence:
        return self.theta[k : k + 1]


def _is_weak(model: InMean, sample: Sample) -> bool:
    alpha = InMeanExpansion(model, Units(sample, "period").per_row()).parameter(1)
    return bool(model.parameters[1] < WEAK_ALPHA * np.linalg.norm(alpha.weights()))


def _check(model: InMean, name: str) -> None:
    """The fit itself must be sound. A resample that is calm, or ends near a bound, will do."""
    if model.faults:
        raise ValueError(f"the GARCH likelihood has no maximum that we can find: {model.faults[0]}")
    if model.second is None:
        raise ValueError(
            f"the variance of {name!r} hardly changes, so no function of it can be estimated"
        )
    if model.rounds == MAX_ROUNDS:
        warn(
            f"the mean and the variance had not settled after {MAX_ROUNDS} rounds. "
            "Use a larger bandwidth",
            ConvergenceWarning,
        )


@dataclass(frozen=True, eq=False, repr=False)
class GarchFit(GeneratedFit):
    """The result of :func:`garch_in_mean`."""

    @property
    def mean(self) -> Curve:
        """m(h), the expected return at each conditional variance."""
        return self.curves["mean"]

    @property
    def variance(self) -> Array:
        """The fitted conditional variance of each period."""
        return self.generated

    @property
    def parameters(self) -> dict[str, Estimate]:
        """``"omega"``, ``"alpha"`` and ``"beta"``."""
        return dict(self.estimates)


def garch_in_mean(
    returns: Data,
    *,
    bandwidth: AutoBandwidths = "auto",
    block: int | None = None,
    draws: int | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> GarchFit:
    """Estimate expected return as an unknown function of a GARCH(1, 1) variance.

    As Conrad and Mammen (2008) do, we start from a parametric fit and iterate. In our
    version each round fits the variance parameters to the current errors by quasi-likelihood,
    and then smooths the returns on the variances with a local line, weighting by their
    inverse.

    Parameters
    ----------
    returns : array_like
        At least 200 consecutive returns, oldest first, with none missing.
    bandwidth : "auto", float or Bandwidth
        In units of variance.
    block, draws, rng, n_jobs
        By default the bands come from each stretch of time's influence on the variances and the
        mean. They come from a block bootstrap, as in :func:`bootstrap`, if you give ``block`` or
        ``draws``, or if α is under four standard errors. Unless you say otherwise it has 200 draws,
        in blocks of three times the root of n.

    See Also
    --------
    nplearn.textbook.garch_in_mean
        The formula in a few lines of numpy, from lecture 15.

    Examples
    --------
    >>> from nplearn.course import designs
    >>> fit = npl.garch_in_mean(designs.garch(5000).data["y"])
    >>> print(f"{fit.parameters['alpha'] + fit.parameters['beta']:.1f}")
    0.9
    """
    sample = read_returns(returns, 200)
    expand = InMeanExpansion if block is None else None
    block = round(3 * len(sample) ** 0.5) if block is None else block
    check_count("block", block, 10, len(sample) // 2)
    tuner = Tuner({"second": bandwidth})
    inference = Inference.of(solve, expand, sample, tuner, draws, rng, n_jobs, block)
    model = inference.model
    _check(model, sample.response)
    if not inference.draws and _is_weak(model, sample):
        inference = replace(inference, draws=DEFAULT_DRAWS)
    own = model.second.curve
    curves = {
        "mean": inference.curve(
            Target("mean"), own.columns, own.domain, f"expected {sample.response}", own.observed
        )
    }
    estimates = {
        name: inference.estimate(Target("parameter", {"k": k}), name)
        for k, name in enumerate(PARAMETERS)
    }
    low, high = np.quantile(model.generated, [0.05, 0.95])
    facts = {
        "rounds": model.rounds,
        "support": "[{:.3g}, {:.3g}]".format(*own.support) + f", 90% in [{low:.3g}, {high:.3g}]",
    }
    return GarchFit(
        "Semiparametric GARCH-in-mean", inference, None, *sharing_refits(curves, estimates), facts
    )
