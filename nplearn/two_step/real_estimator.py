"""The two stages of the review's real estimator: generate R, and regress y on it."""

from dataclasses import dataclass, replace

import numpy as np

from nplearn.additive.fit import AdditiveFit
from nplearn.additive.model import Model
from nplearn.core.arrays import (
    Array,
)
from nplearn.core.least_squares import Span
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.binning import coarse_cells
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.first_stage import covariate_part, first_model, own_share
from nplearn.two_step.result import contributions
from nplearn.two_step.series_pilot import covariate_span, series_pilot
from nplearn.two_step.stages import Regression, Stages, layout
from nplearn.two_step.surface import partial_mean


@dataclass(frozen=True, eq=False)
class TwoStages:
    """A first stage for each generated column, and the regression of y on them."""

    firsts: list[Regression]
    second: LocalFit
    covariates: AdditiveFit | None  # their terms, if they were taken out of y before that fit
    tilts: Array  # the slopes of lines, in the instruments' part of each column, added to the fit

    @property
    def first(self) -> Regression:
        return self.firsts[0]

    @property
    def generated(self) -> Array:
        R = self.second.sample.X[:, : len(self.firsts)]
        return R[:, 0] if len(self.firsts) == 1 else R

    @property
    def bandwidth(self) -> Bandwidth:
        return self.second.bandwidth

    def covariate_terms(self, points: Array) -> Array:
        if self.covariates is None:
            return np.zeros(len(points))
        names = self.covariates.model.sample.names
        return contributions(self.covariates, names, points[:, len(self.firsts) :])

    def added(self, points: Array) -> Array:
        """The covariates' terms, and the tilts times the instruments' part of each column."""
        R, W = np.split(points, [len(self.firsts)], axis=1)
        total = self.covariate_terms(points)
        for j in np.flatnonzero(self.tilts):
            total += self.tilts[j] * (R[:, j] - _fitted_at_covariates(self.firsts[j], W))
        return total

    def curve(self, points: Array) -> Array:
        return self.second.curve.evaluate(points) + self.added(points)

    def slope(self, points: Array, j: int) -> Array:
        """The local polynomial's slope or, at an automatic bandwidth, the fitted curve's."""
        if not self.bandwidth.automatic:
            return self.second.curve.slopes(points)[:, j]
        step = np.eye(points.shape[1])[j] * 1e-3 * self.second.sample.X[:, j].std()
        rise = self.added(points + step) - self.added(points - step)
        return self.second.curve_slope(points, j) + rise / (2 * step[j])

    def average(self, points: Array, masses: Array) -> float:
        return float(masses @ self.curve(points))

    def average_derivative(self, j: int) -> float:
        return self.second.mean_slope(j) + self.tilts[j]


def _fitted_at_covariates(first: Regression, W: Array) -> Array:
    """A first stage's mean over the instruments, at each row of covariates."""
    sample = first.sample if isinstance(first, LocalFit) else first.model.sample
    level = sample.mean(sample.y)
    if not W.shape[1]:
        return np.full(len(W), level)
    if not isinstance(first, LocalFit):
        return level + contributions(first, sample.names[-W.shape[1] :], W)
    count = len(sample.columns) - W.shape[1]
    cells = coarse_cells(sample.select(range(count)), first.bandwidth.scales[:count], 10, most=30)
    kept = list(range(count, len(sample.columns)))
    return partial_mean(first, kept, W, cells.nodes, cells.mass / cells.mass.sum())


def first_model_of(sample: Sample, j: int, linear: tuple[str, ...]) -> Model:
    return first_model(sample, sample.X[:, j], sample.names[j], linear)


def _covariate_fit(
    sample: Sample, R: Array, index: Array, held: Span, stages: Stages
) -> AdditiveFit:
    """The covariates' own additive effect on y, by the series pilot."""
    unmoved = index + sample.mean(R[:, 0] - index)
    pilot = series_pilot("second", sample, held, R[:, 0], unmoved, stages, list(R.T[1:]))
    rest = sample.select(sample.roles["covariates"]).explaining(sample.y - pilot.effect, "rest")
    return stages.additive("covariates", layout(rest, ()))


def _tilts(sample: Sample, firsts: list[Regression], second: LocalFit, held: Span) -> Array:
    """What the slopes lack, judged by the instruments alone and with each row left out.

    A kernel regression can credit a generated covariate with the effect of a covariate that
    it was fitted from, or with a row's own error. But to first order, y less the curve at the
    observed T must be uncorrelated with the instruments, and we choose the slopes to make it so.
    """
    q, X = len(firsts), second.sample.X
    rest = second.residuals
    instruments = []
    for j, first in enumerate(firsts):
        rest = rest - second.slopes_at_the_rows(j) * first.residuals
        instruments.append(X[:, j] - own_share(sample, first) * first.residuals)
    Z = held.residuals(np.transpose(instruments)).T * sample.weights
    return np.linalg.solve(Z @ (sample.X[:, :q] - sample.mean(sample.X[:, :q])), Z @ rest)


def solve(
    generate: str,
    hows: list[str],
    linear: tuple[str, ...],
    degree: int,
    sample: Sample,
    stages: Stages,
) -> TwoStages:
    firsts = [
        stages.regress(f"first {j}", first_model_of(sample, j, linear), how)
        for j, how in enumerate(hows)
    ]
    R = [first.fitted if generate == "fitted" else first.residuals for first in firsts]
    covariates = sample.select(sample.roles["covariates"])
    generated = sample.select([]).adding(
        np.column_stack(R), *(f"{generate} {sample.names[j]}" for j in range(len(R)))
    )
    columns = replace(
        generated,
        X=np.hstack([generated.X, covariates.X]),
        columns=generated.columns + covariates.columns,
    )
    if generate != "fitted" or not stages.is_automatic("first 0", "second"):
        second = stages.local("second", columns, degree, plain=True)
        return TwoStages(firsts, second, None, np.zeros(len(R)))
    indices = [covariate_part(sample, first, first.fitted) for first in firsts]
    held, additive = covariate_span(sample, (), indices[0]).extended(*indices[1:]), None
    if covariates.columns:
        additive = _covariate_fit(sample, generated.X, indices[0], held, stages)
        y = sample.y - contributions(additive, covariates.names, covariates.X)
        columns = columns.explaining(y, sample.response)
    second = stages.local("second", columns, degree, plain=True)
    return TwoStages(firsts, second, additive, _tilts(sample, firsts, second, held))
