"""The quantile structural function: the τ quantile of Y if x were set from outside.

It inverts G(y, x) = ∫ F(y | x, v) dv. That integral is a weighted share of the rows with Y ≤ y,
and its weights are those of a partial mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass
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
from nplearn.smoothing.fast.bins import Bins
from nplearn.smoothing.fast.ruler import coarse_bins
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
    def _sorted(self) -> tuple[Array, Array]:
        order = np.argsort(self.outcomes)
        return self.outcomes[order], self.weights[order].cumsum()

    def given_shifts(self, y: Array | float, shifts: Array) -> Array:
        """The chance of an outcome no greater than y, after each of some shifts."""
        return np.interp(np.subtract.outer(y, shifts), *self._sorted, left=0)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        y, F = self._sorted
        if len(self.shifts) == 1:
            return y + self.shifts, F
        some = y[np.linspace(0, len(y) - 1, THRESHOLDS).astype(int)]
        sums = np.sort(np.add.outer(self.shifts, some), axis=None)
        grid = np.interp(np.linspace(0, len(sums) - 1, THRESHOLDS), np.arange(len(sums)), sums)
        return grid, self.given_shifts(grid, self.shifts) @ self.shares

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
        return coarse_bins(rest, 40 if len(rest.columns) == 1 else 14)

    @cached_property
    def _effects(self) -> tuple[Array, Array]:
        """Each row's effect of the other covariates: what goes with the joint one, and the rest."""
        model, others = self.model, self.model.others
        effects = model.shift(others.names, others.X) if others.columns else np.zeros(len(others))
        group = JointValues.of(model.sample, model.joint, {}).group
        means = np.bincount(group, others.weights * effects) / np.bincount(group, others.weights)
        return means[group], effects - means[group]

    @cached_property
    def _effects_in_order(self) -> tuple[Array, Array]:
        """The rest of those effects, sorted, and each row's place among them.

        Interpolating at values that are in order is many times as fast.
        """
        return np.unique(self._effects[1], return_inverse=True)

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
        fit, sample, (with_joint, rest) = self.fit, self.model.sample, self._effects
        with_joint = with_joint[self.model.triangle.off_the_masses(sample)]
        shifts, shares, _ = quantile_groups(sample, rest, SHIFTS)
        rows = partial_mean_rows(fit, [0], points, *self._measure)
        for start in range(0, len(points), POINTS_AT_ONCE):
            some = np.arange(len(points))[start : start + POINTS_AT_ONCE]
            for x, on_bins in zip(points[some, 0], rows(some), strict=True):
                weights = on_bins[fit.smoother.bins.index] * fit.sample.weights
                yield Counterfactual(self._outcomes_at(x) + with_joint, weights, shifts, shares)

    def quantile(self, points: Array, tau: float) -> Array:
        return np.array([own.quantile(tau) for own in self.at(points)]) + self.model.line(points)

    def _sensitivities(self, own: Counterfactual, tau: float) -> list[Array]:
        """How a quantile responds to each of the five kinds of error that ``influence`` lists.

        As for a mean, an error δ in the control acts as an error of -δ times the slope in the
        control, here that of F. Dividing by the density turns G's error into the quantile's.
        """
        sample, whole, size = self.fit.sample, self.model.sample, np.abs(own.weights)
        # The density is a difference quotient over the quantile's own range of uncertainty.
        width = np.clip(Z * np.sqrt(tau * (1 - tau) * size @ size), 0.02, 0.9 * min(tau, 1 - tau))
        low, y, high = own.quantile([tau - width, tau, tau + width])
        sparsity = (high - low) / (2 * width)

        # F(y | x, v) is a spline in v, fitted to the rows that count at this x.
        near = sample.reweighted(size / sample.weights + 1e-9 * size.mean())
        basis, slopes, joint = self._splines
        held, below = Span.of(near.weights, *joint), own.below(y)
        span = held.extended(basis)
        errors = errors_behind(near, span.residuals(below), span)

        effects, place = self._effects_in_order
        chances = own.given_shifts(np.array([low, y, high]), effects)
        less, chance, more = chances.take(place, axis=1)
        constant = Span.of(whole.weights)
        sampling = errors_behind(whole, constant.residuals(chance), constant)
        return [
            -sparsity * own.weights * errors,
            sparsity * own.weights * (slopes @ held.coefficients(basis, below)),
            own.weights,
            -sparsity * whole.weights * sampling / len(whole),
            whole.weights * constant.residuals(more - less) / (2 * width * len(whole)),
        ]

    @cached_property
    def _splines(self) -> tuple[Array, Array, list[Array]]:
        """A basis in the control, its slopes, and a basis in any joint covariate."""
        _, *joint, v = self.fit.sample.X.T
        splines, step = Splines.suiting(v, 6), 0.05 * v.std()
        slopes = (splines(v + step) - splines(v - step)) / (2 * step)
        return splines(v), slopes, [spline_basis(z, 4) for z in joint]

    def influence(self, points: Array, tau: float, errors: list[Influence]) -> Influence:
        """That of the quantile at each x, given those of what it is computed from.

        The ``errors`` are, in the rows of the second stage, a random number, the error of the
        control and that of the outcome. With other covariates there follow, in all the rows, a
        random number and the error of those covariates' effect.
        """
        weights = zip(*(self._sensitivities(own, tau) for own in self.at(points)), strict=True)
        first, *rest = (np.array(W) @ error for W, error in zip(weights, errors, strict=False))
        return sum(rest, first)
