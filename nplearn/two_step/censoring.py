"""Censored regression: the estimator that users call, and its result."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from nplearn.additive.concurvity import refuse_exact
from nplearn.core.arrays import Array, Data, Seed
from nplearn.core.cautions import IdentificationWarning, check_between, warn
from nplearn.core.columns import ByLabel, Column
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.estimate import Estimate
from nplearn.core.inputs import encode_points
from nplearn.core.options import AutoBandwidths, FirstStageKind, Keys, Missing
from nplearn.core.sample import read_sample
from nplearn.two_step.censoring_expansion import UncensoredExpansion
from nplearn.two_step.defaults import terms_of
from nplearn.two_step.inference import Inference, Target, sharing_refits
from nplearn.two_step.limits import read_limits
from nplearn.two_step.result import GeneratedFit
from nplearn.two_step.stages import Tuner
from nplearn.two_step.surface import longest_run
from nplearn.two_step.uncensoring import settle_first_stage, solve

# With fewer uncensored rows than this, the errors' distribution is too rough for an expansion. Its
# standard errors are then erratic, and between two limits too large, so the bands come from refits.
FEWEST_TO_EXPAND = 120


@dataclass(frozen=True, eq=False, repr=False)
class CensoredFit(GeneratedFit):
    """The result of :func:`censored_regression`."""

    typical: Array
    why_no_level: str | None  # if μ is known only up to a constant

    _internal = "typical why_no_level"

    @property
    def profiles(self) -> dict[str, Curve]:
        """How μ changes as one continuous column leaves its median, the others held there.

        These need no level, so they exist however heavy the censoring. If over 90% is censored
        at the median, a curve starts from the uncensored rows' median instead, as its label says.
        """
        return ByLabel(list(self.curves.items())[:-1])

    @property
    def uncensored(self) -> Curve:
        """q(r), the share of rows that are not censored."""
        return self.curves[self.inference.model.limits.label]

    @property
    def level(self) -> Estimate:
        """μ at the medians. It is NaN if q stays below 1, or if over 90% is censored there."""
        return self.estimates["level at the medians"].announced()

    @cached_property
    def latent(self) -> Curve:
        """With one continuous covariate, μ(x) itself."""
        if len(self.typical) > 1 or not self.profiles:
            raise ValueError("latent is for one continuous covariate; use profiles or predict")
        (profile,) = self.profiles.values()
        domain = Domain.nowhere(self.why_no_level) if self.why_no_level else profile.domain
        return self.inference.curve(
            Target("latent"),
            profile.columns,
            domain,
            f"latent {self.inference.sample.response}",
            profile.observed,
        )

    def predict(self, X: Data) -> Array:
        """μ at each row: NaN if q stays below 1, beyond the data, or where over 90% is censored."""
        model, sample = self.inference.model, self.inference.sample
        points = encode_points(X, sample.columns)
        if self.why_no_level:
            warn(f"NaN at every row: {self.why_no_level}", IdentificationWarning)
            return np.full(len(points), np.nan)
        known = model.shows(points) & Domain.around(sample.X).holds(points)
        if not known.all():
            warn(
                f"NaN at {(~known).sum()} rows, which lie beyond the data or are over 90% censored",
                IdentificationWarning,
            )
        return np.where(known, model.latent(points), np.nan)


def _uncensored_values(inference: Inference, j: int) -> Array:
    sample = inference.sample
    return sample.X[inference.model.limits.inside(sample.y) > 0, j]


def _contrast(inference: Inference, j: int, code: int, typical: Array, name: str) -> Estimate:
    """The effect of a level of column j. If all its rows are censored, any large one would fit."""
    is_seen = np.isin([0, code], _uncensored_values(inference, j)).all()
    reason = None if is_seen else "every row of this level, or of the first one, is censored"
    target = Target("contrast", {"j": j, "code": code, "typical": typical})
    return inference.estimate(target, name, reason)


def _profile(inference: Inference, j: int, typical: Array) -> Curve:
    """The change in μ along column j, measured from a point at which the data show μ."""
    sample, start = inference.sample, typical.copy()
    column, label = sample.columns[j], f"change in latent {sample.response}"
    x = np.quantile(sample.X[:, j], np.linspace(0, 1, 101))
    domain = Domain(
        *longest_run(x, inference.model.is_seen(x, j, typical)),
        reason=f"{column.name!r} is beyond the data, or over 90% is censored there",
    )
    seen = _uncensored_values(inference, j)[:, None]
    if not domain.holds(typical[None, [j]]).all() and (inside := domain.holds(seen)).any():
        start[j] = np.quantile(seen[inside], 0.5, method="lower")
        label += f" from {column.name} = {start[j]:.4g}"
    target = Target("change", {"j": j, "typical": start})
    return inference.curve(target, (column,), domain, label, sample.X[:, [j]])


def censored_regression(
    X: Data,
    y: Data,
    *,
    limit: Any = 0.0,
    linear: Keys = (),
    tolerance: float = 0.05,
    bandwidth: AutoBandwidths = "auto",
    first_stage: FirstStageKind = "auto",
    first_bandwidth: AutoBandwidths = "auto",
    draws: int | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> CensoredFit:
    """Estimate the latent regression behind a response that is censored at either end or both.

    The estimator of Lewbel and Linton (2002) takes two regressions and an integral, and
    assumes no shape for the regression or for the errors' distribution. That is what you get
    with ``first_stage="kernel"``. By default we add that μ is additive, unless up to three
    columns clearly interact, and fit it by the method of Buckley and James (1979), which
    assumes no more and is steadier under heavy censoring.

    Parameters
    ----------
    limit : float, or (low, high)
        The value that y takes when it is censored from below; or both limits, of which either
        may be None. A pile of rows at an end of y's range that is not declared here is refused.
    tolerance : float
        The level of μ is NaN unless the share uncensored comes this close to 1 somewhere in
        the central 90% of r.
    bandwidth : "auto", float or Bandwidth
        For q(r).
    X, y, linear, first_stage, first_bandwidth, draws, rng, n_jobs, weights, groups, missing
        As in :func:`control_function`; the first stage regresses y on X.

    See Also
    --------
    nplearn.textbook.censored_regression
        The formula in a few lines of numpy, from lecture 14.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x, u = rng.uniform(-1, 2, 20000), rng.uniform(-1, 1, 20000)
    >>> npl.censored_regression(x, np.maximum(x - u, 0)).latent([-0.3, 0.5]).round(1)
    array([-0.3,  0.5])
    """
    check_between("tolerance", tolerance, 0, 0.5)
    sample = read_sample({"X": X}, y, weights=weights, groups=groups, missing=missing, least=100)
    limits = read_limits(limit, sample)
    names = tuple(sample.names[j] for j in sample.positions(linear))
    terms = terms_of(sample, names)
    if all(column.levels for column in sample.columns):
        raise ValueError(
            "X needs a continuous column, so that the mean can be traced along a curve"
        )
    refuse_exact(terms)
    how = settle_first_stage(first_stage, terms, limits)
    tuner = Tuner({"first": first_bandwidth, "second": bandwidth})
    solver = partial(solve, limits, how, names)
    expand = UncensoredExpansion if limits.inside(sample.y).sum() >= FEWEST_TO_EXPAND else None
    inference = Inference.of(solver, expand, sample, tuner, draws, rng, n_jobs)
    model, typical = inference.model, np.quantile(sample.X, 0.5, axis=0, method="lower")

    curves, estimates = {}, {}
    for j, column in enumerate(sample.columns):
        for code, name in enumerate(column.expand(sample.X[:1, j])[0] if column.levels else (), 1):
            estimates[name] = _contrast(inference, j, code, typical, name)
        if not column.levels:
            curves[column.name] = _profile(inference, j, typical)
    r = model.generated[:, None]
    q = inference.curve(
        Target("q"), (Column(limits.label),), Domain.around(r), "share uncensored", r
    )
    curves[limits.label] = replace(q, possible=(0, 1))
    top = float(model.q(np.array([[model.anchor]]))[0])
    why_no_level = (
        None
        if top >= 1 - tolerance
        else f"even at best only {top:.0%} of rows are uncensored, so the latent mean is known "
        "up to a constant"
    )
    unseen = None if model.shows(typical[None]).all() else "over 90% is censored at the medians"
    estimates["level at the medians"] = inference.estimate(
        Target("level", {"typical": typical}), "level at the medians", why_no_level or unseen
    )
    facts = {
        **limits.facts(sample.y),
        "uncensored at best": f"{top:.0%}",
        "tolerance": f"within {tolerance:g} of 1",
    }
    results = sharing_refits(curves, estimates)
    return CensoredFit(
        "Censored regression", inference, None, *results, facts, typical, why_no_level
    )
