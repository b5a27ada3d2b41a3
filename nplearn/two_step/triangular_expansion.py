"""The first-order expansion of the triangular models, step for step beside their estimators.

The second stage is given the control V + δ in place of V. To first order that is as if y had the
error ε - m_v δ, where m_v is the regression's slope in the control. Every later step is linear in
y, so we pass that one influence through the same steps as the data.

The expansion has no term in ρ, because these models make the mean of ε zero given (X, W, Z).
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from nplearn.additive.fit import AdditiveFit
from nplearn.additive.influence import AdditiveInfluence
from nplearn.core.arrays import Array
from nplearn.core.influence import Influence
from nplearn.core.noise import errors_behind
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.two_step.covariates import CovariatesExpansion, mean_slope
from nplearn.two_step.distribution_regression import RegressionRank
from nplearn.two_step.joint import AveragedExpansion
from nplearn.two_step.ranks import RankScale
from nplearn.two_step.second_stage import less_the_move, tilt_span
from nplearn.two_step.structural import Structure
from nplearn.two_step.structural_quantiles import StructuralDistribution
from nplearn.two_step.surface import partial_mean_influence
from nplearn.two_step.triangular import CONTROL, GIVEN, RESIDUAL
from nplearn.two_step.units import RowErrors, sampling_error


def slopes_in_the_control(fit: AdditiveFit) -> Array:
    """The derivative in the control of an additive fit, at each of its rows."""
    (own,) = [c for c in fit.solution.components if CONTROL in c.term.sample.names]
    return own.slopes_at_the_rows(own.term.sample.names.index(CONTROL))


class TriangularExpansion(AveragedExpansion, CovariatesExpansion):
    """What the models share. Each method gives the influence of the model's method of that name."""

    tilt: Influence

    def __init__(self, model: Structure, per_row: RowErrors) -> None:
        super().__init__(model, per_row)
        self.rows = model.triangle.off_the_masses(model.sample)  # those of the second stage
        self.used = model.sample.take(self.rows)
        self.delta = model.control.influence(per_row)  # the error of each row's control
        if isinstance(scale := model.control.scale, RankScale) and model.second.scale is not scale:
            # At a numeric bandwidth the second stage smooths the rank itself.
            self.delta /= np.maximum(
                scale.slope(model.control.values), 1e-3 * model.sample.X[:, 0].std()
            )
        if model.additive:
            self.centring = model.additive.sample, per_row

    def own_errors(self, errors: Array, slopes: Array) -> Influence:
        """Lecture 16's ε - m'δ, in the rows of the second stage."""
        series = self.model.second.series
        errors = series.errors(errors) if series else errors
        return errors * self.per_row[self.rows] - slopes * self.delta[self.rows]

    def smoothed_response(self, errors: Array, slopes: Array) -> tuple[Influence | None, Influence]:
        """The influence of any series regression's effect, and of the response that it leaves."""
        series, y = self.model.second.series, self.own_errors(errors, slopes)
        return series.split(y)[:2] if series else (None, y)

    def tilt_after(self, errors: Array, change: Influence, slopes: Array) -> Influence:
        """The slope that the instruments find in ``errors``, whose own influence is ``change``.

        If the control is held fixed for this, ``slopes`` are the derivative of the errors in it.
        """
        model, x = self.model, self.sample.X[:, 0]
        if (span := tilt_span(model.triangle, self.sample, model.control)) is None:
            return self.per_row.zero()
        residuals = span.residuals(errors - model.tilt * x)
        change += errors_behind(self.sample, residuals, span) * self.per_row
        if model.triangle.control in (RESIDUAL, GIVEN):
            change -= (slopes - model.tilt) * self.delta
        return span.iv_slope(x, change, model.control.first.instrument_index)

    def line(self, points: Array) -> Influence:
        x = self.sample.X[:, 0]
        centre = sampling_error(self.sample, x, self.per_row)
        return (points[:, 0] - self.sample.mean(x)) * self.tilt - self.model.tilt * centre

    def average_slope(self, j: int) -> Influence:
        raise NotImplementedError

    def average_derivative(self) -> Influence:
        return self.average_slope(0) + self.tilt

    def effect_of(self, names: list[str], X: Array) -> Influence:
        return self.additive.effect(names, X)


class BackfittedExpansion(TriangularExpansion):
    """The expansion of the control function by smooth backfitting."""

    def __init__(self, model: Any, per_row: RowErrors) -> None:
        super().__init__(model, per_row)
        structure, additive = model.second.smooth.solution, model.additive.solution
        self.slopes = slopes_in_the_control(model.additive)  # λ' at each row
        # The fit that holds μ smooths the response, and so smooths its error.
        response = self.smoothed_response(structure.noise.errors, self.slopes[self.rows])[1]
        self.structure = AdditiveInfluence(structure, response)
        if self.rows.all():
            error_of_mu = self.structure.component(0)
        else:
            X = self.sample.X[:, model.triangle.arguments(self.sample)]
            error_of_mu = self.structure.component_near(0, X)
        # The intercept is the mean of y less μ.
        sampling = sampling_error(self.sample, model.errors, per_row)
        self.intercept = sampling - self.sample.mean(error_of_mu)
        if model.second.series is None:  # a numeric bandwidth: one fit, and no tilt
            self.additive, self.tilt = self.structure, per_row.zero()
            return
        # λ, the covariates' terms and the tilt are fitted to y less μ, and inherit μ's error.
        rest = additive.noise.errors * per_row - self.slopes * self.delta - error_of_mu
        self.additive = AdditiveInfluence(additive, rest)
        self.tilt = self.tilt_after(model.errors, -1.0 * error_of_mu, self.slopes)

    def surface(self, points: Array) -> Influence:
        return self.intercept + self.line(points) + self.structure.component(0, points)

    def control_function(self, v: Array) -> Influence:
        # It is centred over the estimated controls, and so their errors move its level.
        shift = self.centring[0].mean(self.slopes * self.delta)
        return self.component(self.model.second.scale(v), CONTROL) - shift

    def average_slope(self, j: int) -> Influence:
        return mean_slope(self.structure, 0, j, self.used, self.per_row[self.rows])


class KernelExpansion(TriangularExpansion):
    """The expansion of a model whose second stage is one kernel regression, the pilot."""

    def __init__(self, model: Any, per_row: RowErrors) -> None:
        super().__init__(model, per_row)
        self.pilot, sample, rows = model.second.smooth, self.sample, self.rows
        self.slopes = self.pilot.slopes_at_the_rows(-1)
        effect, response = self.smoothed_response(self.pilot.noise.errors, self.slopes)
        if fit := model.additive:
            others = self.others
            # The covariates' fit was additive in everything or, after a series regression, was
            # of y less that regression's effect.
            rest = fit.solution.noise.errors * per_row
            if effect is None:
                rest -= slopes_in_the_control(fit) * self.delta
            else:
                in_place = sparse.eye_array(len(sample), format="csr")[rows].T
                rest -= in_place @ (effect + self.slopes * self.delta[rows])
            self.additive = AdditiveInfluence(fit.solution, rest)
            covariates = self.additive.effect(others.names, others.X)
            response += sample.mean(covariates) if effect else -1.0 * covariates
        # The covariates' effects were taken out about their means in this sample.
        response += sampling_error(self.used, self.used.y - self.pilot.sample.y, per_row[rows])
        self.sums = self.pilot.influence_of_sums(response)
        # What the response gained beyond each row's own error, when the covariates were taken out.
        self.removal = response - self.own_errors(self.pilot.noise.errors, self.slopes)
        self.tilt = self._kernel_tilt() if model.tilt else per_row.zero()

    def _kernel_tilt(self) -> Influence:
        model, pilot, X = self.model, self.pilot, self.pilot.sample.X
        unmoved, errors = less_the_move(self.sample, model.control, pilot)
        # The fit at any point is that at the nearest bin, carried to it along the slopes there.
        nodes, places = pilot.smoother.bins.nodes, pilot.smoother.bins.index
        before = pilot.smoother.nearest(unmoved)
        values = pilot.influence(self.sums, nodes)
        change = values[before] - values[places]
        for j in pilot.smoother.window.continuous:
            slopes = pilot.influence(self.sums, nodes, along=j)
            change += (unmoved - nodes[before])[:, j] * slopes[before]
            change -= (X - nodes[places])[:, j] * slopes[places]
        if rank := model.control.rank:
            # The unmoved x is built from the estimated rank, and shares its error.
            stretch: Any = 1.0
            if isinstance(rank, RegressionRank):
                stretch = (rank.unmoved(0.25) - rank.unmoved(-0.25)) / 0.5
            in_x, in_v = (pilot.curve_slope(nodes, j)[before] for j in (0, -1))
            change += (stretch * in_x + in_v - self.slopes) * self.delta
        return self.tilt_after(errors, change, self.slopes)

    def partial_mean(self, kept: list[int], points: Array, nodes: Array, q: Array) -> Influence:
        return partial_mean_influence(self.pilot, self.sums, kept, points, nodes, q)

    def surface(self, points: Array) -> Influence:
        kept = list(range(points.shape[1]))
        return self.partial_mean(kept, points, *self.model.measure) + self.line(points)

    def regression(self, points: Array) -> Influence:
        scaled = np.column_stack([points[:, :-1], self.model.second.scale(points[:, -1])])
        return self.pilot.influence(self.sums, scaled) + self.line(points)

    def average_slope(self, j: int) -> Influence:
        pilot, bins = self.pilot, self.pilot.smoother.bins
        # The slope is taken at the estimated control, which matters if the column and it interact.
        crossed = pilot.smoother.curve_slope(partial(pilot.curve_slope, j=j), -1, bins.nodes)
        slopes = pilot.influence(self.sums, along=j) + crossed[bins.index] * self.delta[self.rows]
        sampling = sampling_error(self.used, pilot.slopes_at_the_rows(j), self.per_row[self.rows])
        return self.used.mean(slopes) + sampling

    def quantile(self, points: Array, tau: float, bandwidth: Bandwidth) -> Influence:
        level, outcomes = self.line(points), self.removal
        if self.pilot.smoother.plan.safeguards:
            # Each outcome was moved along the pilot, from its own row to x.
            level, outcomes = self.averaged(points, {}), outcomes - self.pilot.influence(self.sums)
        errors = [self.per_row[self.rows], self.delta[self.rows], outcomes]
        if (others := self.others).columns:
            errors += [self.per_row, self.effect_of(others.names, others.X)]
        return level + StructuralDistribution(self.model, bandwidth).influence(points, tau, errors)


class IntegratedExpansion(KernelExpansion):
    """The expansion of the control function by marginal integration."""

    @cached_property
    def _mean_of_lambda(self) -> Influence:
        """The error of λ's mean over the controls, which are both a sample and estimated."""
        knots = np.quantile(self.model.generated, np.linspace(0, 1, 41))
        values = np.interp(self.model.generated, knots, self.model.control_function(knots[:, None]))
        shift = self.used.mean(self.slopes * self.delta[self.rows])
        return sampling_error(self.sample, values, self.per_row) + shift

    def surface(self, points: Array) -> Influence:
        return super().surface(points) + self._mean_of_lambda

    def control_function(self, v: Array) -> Influence:
        return self.model.centred_over_the_control(self.partial_mean, v) - self._mean_of_lambda
