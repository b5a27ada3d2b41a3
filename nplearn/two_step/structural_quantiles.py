"""The quantile structural function: the τ quantile of Y if x were set from outside.

It inverts G(y, x) = ∫ F(y | x, v) dv. That integral is a weighted share of the rows with Y ≤ y,
and its weights are those of a partial mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nplearn.core.arrays import Array, all_combinations
from nplearn.core.influence import Influence
from nplearn.core.least_squares import Span
from nplearn.core.noise import errors_behind
from nplearn.core.splines import Splines, spline_basis
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.distribution import decile_indicators
from nplearn.smoothing.fast.bins import Bins, coarse_bins, even_scales
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.quantiles import Z, invert
from nplearn.smoothing.regression import choose_window
from nplearn.two_step.joint import JointValues
from nplearn.two_step.stages import fit_at_bandwidth
from nplearn.two_step.surface import partial_mean_rows, quantile_groups

SHIFTS = 25  # so many values stand for the distribution of the other covariates' effects
THRESHOLDS = 500  # G is tabulated at these, once those effects have made it smooth
POINTS_AT_ONCE = 32


def bandwidth_for_quantiles(pilot: LocalFit) -> Bandwidth:
    """The pilot's own if it was numeric, or else one that suits the residuals' distribution."""
    if not pilot.smoother.plan.safeguards:
        return pilot.bandwidth
    below, sample = decile_indicators(pilot.residuals), pilot.sample
    kernel, centred = pilot.smoother.window.kernel, below - sample.mean(below)
    return choose_window(sample, centred, pilot.degree, kernel, precision=True).bandwidth


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """The distribution of Y at one x: a weight on each row's outcome, plus a random shift."""

    outcomes: Array
    weights: Array
    shifts: Array
    shares: Array

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        order = np.argsort(self.outcomes)
        y, F = self.outcomes[order], self.weights[order].cumsum()
        if len(self.shifts) == 1:
            return y + self.shifts, F
        some = y[np.linspace(0, len(y) - 1, 2 * THRESHOLDS).astype(int)]
        grid = np.quantile(np.add.outer(some, self.shifts), np.linspace(0, 1, THRESHOLDS))
        return grid, np.interp(np.subtract.outer(grid, self.shifts), y, F, left=0) @ self.shares

    def quantile(self, tau: Any) -> Array:
        return invert(*self._table, tau)

    def below(self, y: float) -> Array:
        """Each row's chance, over the shifts, of an outcome no greater than y."""
        return np.r_[0, self.shares.cumsum()][self.shifts.searchsorted(y - self.outcomes, "right")]


@dataclass(frozen=True, eq=False)
class StructuralDistribution:
    """G(y, x) from a fitted nonseparable model, with a window of its own."""

    model: Any
    bandwidth: Bandwidth

    @cached_property
    def fit(self) -> LocalFit:
        pilot = self.model.pilot
        return fit_at_bandwidth(
            pilot.sample, self.bandwidth, None if self.bandwidth.automatic else pilot.degree
        )

    @cached_property
    def _measure(self) -> tuple[Array, Array]:
        """Uniform ranks, crossed with the values of any joint covariate."""
        joint, (v, q) = JointValues.of(self.model.sample, self.model.joint, {}), self.model.measure
        if self.model.joint:  # fewer ranks keep the work in bounds
            v, q = v[1::3], np.full(len(v[1::3]), 1 / len(v[1::3]))
        z, rank = all_combinations([np.arange(len(joint.z)), np.arange(len(v))]).T
        return np.hstack([joint.z[z], v[rank]]), joint.shares[z] * q[rank]

    @cached_property
    def _sites(self) -> Bins:
        """Coarse bins in all the pilot's columns but x."""
        rest = self.model.pilot.sample.without([0])
        return coarse_bins(rest, even_scales(rest), 40 if len(rest.columns) == 1 else 14)

    @cached_property
    def _covariates(self) -> tuple[Array, Array, Array]:
        """The other covariates' effects: the part that goes with the joint one, and the rest.

        The rest is returned as a few values and their shares.
        """
        model, others = self.model, self.model.others
        if not others.columns:
            return np.zeros(len(model.pilot.sample)), np.zeros(1), np.ones(1)
        effects = model.shift(others.names, others.X)
        group = JointValues.of(model.sample, model.joint, {}).group
        means = np.bincount(group, others.weights * effects) / np.bincount(group, others.weights)
        shifts, shares, _ = quantile_groups(others, effects - means[group], SHIFTS)
        return means[group][model.triangle.off_the_masses(model.sample)], shifts, shares

    @cached_property
    def _left_by_the_pilot(self) -> Array:
        pilot, sites = self.model.pilot, self._sites
        at_the_sites = np.column_stack([pilot.sample.X[:, 0], sites.nodes[sites.index]])
        return pilot.sample.y - pilot.near(at_the_sites)

    def _outcomes_at(self, x: float) -> Array:
        """The outcomes that are averaged. An automatic fit first moves each one to x.

        Otherwise a window in x would mix distributions with different centres, and so spread the
        quantiles apart.
        """
        pilot, sites = self.model.pilot, self._sites
        if not pilot.smoother.plan.safeguards:
            return pilot.sample.y
        points = np.column_stack([np.full(len(sites), x), sites.nodes])
        return self._left_by_the_pilot + pilot.curve.evaluate(points)[sites.index]

    def at(self, points: Array) -> Iterator[Counterfactual]:
        """The distribution at each x, before the model's line is added."""
        fit, (with_joint, shifts, shares) = self.fit, self._covariates
        rows = partial_mean_rows(fit, [0], points, *self._measure)
        for start in range(0, len(points), POINTS_AT_ONCE):
            some = np.arange(len(points))[start : start + POINTS_AT_ONCE]
            for x, on_bins in zip(points[some, 0], rows(some), strict=True):
                weights = on_bins[fit.smoother.bins.index] * fit.sample.weights
                yield Counterfactual(self._outcomes_at(x) + with_joint, weights, shifts, shares)

    def quantile(self, points: Array, tau: float) -> Array:
        return np.array([own.quantile(tau) for own in self.at(points)]) + self.model.line(points)

    def influence(
        self, points: Array, tau: float, per_row: Influence, delta: Influence, outcomes: Influence
    ) -> Influence:
        """That of the quantile, given the errors of the controls and any in the outcomes.

        As for a mean, an error δ in the control acts as an error of -δ times the slope in the
        control, here that of F. Dividing by the density then turns G's error into the quantile's.
        """
        sample, on_errors, on_controls, on_outcomes = self.fit.sample, [], [], []
        v = sample.X[:, -1]
        step = 0.05 * v.std()
        splines = Splines.suiting(v, 6)
        basis, slopes = splines(v), (splines(v + step) - splines(v - step)) / (2 * step)
        joint = [spline_basis(z, 4) for z in sample.X[:, 1:-1].T]
        for own in self.at(points):
            below, size = own.below(float(own.quantile(tau))), np.abs(own.weights)
            near = replace(sample, weights=(size + 1e-9 * size.mean()) / size.mean() / (1 + 1e-9))
            held = Span.of(near.weights, *joint)
            span = held.extended(basis)
            errors = errors_behind(near, span.residuals(below), span)
            # The density is a difference quotient over the quantile's own range of uncertainty.
            width = np.clip(
                Z * np.sqrt(tau * (1 - tau) * size @ size), 0.02, 0.9 * min(tau, 1 - tau)
            )
            sparsity = np.diff(own.quantile([tau - width, tau + width]))[0] / (2 * width)
            on_errors.append(-sparsity * own.weights * errors)
            on_controls.append(sparsity * own.weights * (slopes @ held.coefficients(basis, below)))
            on_outcomes.append(own.weights)
        return (
            np.array(on_errors) @ per_row
            + np.array(on_controls) @ delta
            + np.array(on_outcomes) @ outcomes
        )
