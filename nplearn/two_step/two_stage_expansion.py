"""The review's expansion of the real estimator, as the source of its bands (lecture 16).

With w the second stage's weights, m' its slope, L the first stage's smoother and u its errors,
each row's influence is ψ = w∘ε - (L'(w∘m'))∘u.
"""

from functools import partial

import numpy as np

from nplearn.additive.influence import AdditiveInfluence
from nplearn.core.arrays import Array
from nplearn.core.influence import Influence
from nplearn.core.noise import errors_behind
from nplearn.smoothing.fast.differences import difference_matrices
from nplearn.two_step.first_stage import fitted_influence
from nplearn.two_step.real_estimator import TwoStages, at_the_observed_t, instruments_for_the_tilts
from nplearn.two_step.units import RowErrors, sampling_error


class TwoStageExpansion:
    """Each method gives the influence of the method of ``TwoStages`` that has its name."""

    def __init__(self, model: TwoStages, per_row: RowErrors) -> None:
        self.model, self.per_row, self.covariates = model, per_row, None
        second, W = model.second, model.sample.select(model.sample.roles["covariates"])
        self.deltas = [model.sign * fitted_influence(first, per_row) for first in model.firsts]
        # To first order, an error δ in a generated column acts as an error -m' δ in y.
        passed_on, *more = (second.slopes_at_the_rows(j) * d for j, d in enumerate(self.deltas))
        passed_on = sum(more, passed_on)
        y, self.removed = second.noise.errors * per_row - passed_on, per_row.zero(per_row.size)
        if model.series and model.covariates:
            solution = model.covariates.solution
            effect = model.series.split(
                model.series.errors(second.noise.errors) * per_row - passed_on
            )[0]
            rest = solution.noise.errors * per_row - passed_on - effect
            self.covariates = AdditiveInfluence(solution, rest)
            self.removed = self.covariates.effect(W.names, W.X)
        self.sums = second.influence_of_sums(y - self.removed)
        # It also moves each row's weight, which counts unless E[ε | S] is zero. This is the term
        # in ρ that the review leaves out.
        for slopes, delta in zip(difference_matrices(second.smoother), self.deltas, strict=False):
            self.sums += slopes.T @ second.influence_of_sums(second.residuals * delta)
        self.tilts = self._tilts() if model.held else per_row.zero(len(self.deltas))

    def _tilts(self) -> Influence:
        model, sample, second, held = (
            self.model,
            self.model.sample,
            self.model.second,
            self.model.held,
        )
        assert held
        Z, T = (
            instruments_for_the_tilts(sample, model.firsts, held),
            sample.X[:, : len(self.deltas)],
        )
        residuals = held.residuals(at_the_observed_t(model.firsts, second) - T @ model.tilts)
        # The curve is taken at the observed T, so δ cancels here. It stays in the instruments.
        rest = errors_behind(sample, residuals, held) * self.per_row - self.removed
        rest -= second.influence(self.sums)
        for j, first in enumerate(model.firsts):
            rest -= first.residuals * second.influence(self.sums, along=j)
        moments = Z @ rest
        for own, delta in zip(np.eye(len(Z)), self.deltas, strict=True):
            moments += own * ((sample.weights * residuals) @ delta)
        return np.linalg.inv(Z @ (T - sample.mean(T))) @ moments

    def _added(self, points: Array) -> Influence:
        model, q = self.model, len(self.deltas)
        parts = np.zeros((len(points), q))
        for j in model.tilted:
            parts[:, j] = model.instruments_part(points, j)
        total = parts @ self.tilts
        if self.covariates:
            total += self.covariates.effect(model.second.sample.names[q:], points[:, q:])
        return total

    def curve(self, points: Array) -> Influence:
        return self.model.second.influence(self.sums, points) + self._added(points)

    def slope(self, points: Array, j: int) -> Influence:
        second = self.model.second
        added = second.smoother.curve_slope(self._added, j, points)
        return second.influence(self.sums, points, along=j) + added

    def average(self, points: Array, masses: Array) -> Influence:
        return masses @ self.curve(points)

    def average_derivative(self, j: int) -> Influence:
        sample, second, bins = self.model.sample, self.model.second, self.model.second.smoother.bins
        slopes = second.influence(self.sums, along=j)
        # The slope is taken at the generated values, and changes with their errors.
        for k, delta in enumerate(self.deltas):
            bend = second.smoother.curve_slope(partial(second.curve_slope, j=j), k, bins.nodes)
            slopes += bend[bins.index] * delta
        sampling = sampling_error(sample, second.slopes_at_the_rows(j), self.per_row)
        return sample.mean(slopes) + sampling + self.tilts[j : j + 1]
