"""The fit that every additive estimator returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd

from nplearn.additive.components import Components
from nplearn.additive.concurvity import measure as measure_concurvity
from nplearn.additive.correction import Correction, Measure
from nplearn.additive.families import IDENTITY, FamilyName
from nplearn.additive.links import Response
from nplearn.additive.marginal_effects import AverageChange
from nplearn.additive.new_rows import NewRows
from nplearn.additive.normalisation import read_measures
from nplearn.additive.panels import draw_terms
from nplearn.additive.prediction import Interval, Kind, interval_at
from nplearn.additive.report import summarise
from nplearn.additive.smooth_equations import solve_smoothly
from nplearn.additive.solution import Solution
from nplearn.additive.term_tests import term_tests
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array, Data
from nplearn.core.changes import changes_of
from nplearn.core.columns import ByLabel
from nplearn.core.curve_table import stacked
from nplearn.core.estimate import Estimate, HypothesisTest, estimates_table
from nplearn.core.formula import Formula
from nplearn.core.options import Degree
from nplearn.core.public import Public
from nplearn.core.sample import Sample
from nplearn.core.spread import Spread
from nplearn.core.summary import Summary
from nplearn.smoothing.bandwidth import Bandwidth


@dataclass(frozen=True, eq=False, repr=False)
class AdditiveFit(Public):
    """An additive model: an intercept, smooth components and linear terms.

    Their sum is ``predict`` or, with a link function, the index behind it. Components have mean
    zero over the sample, unless :meth:`normalise` has asked for something else.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = {"age": rng.uniform(0, 80, 500), "urban": rng.random(500) < 0.5}
    >>> y = np.sqrt(X["age"]) + 2 * X["urban"] + 0.1 * rng.normal(size=500)
    >>> fit = npl.smooth_backfitting(X, y)
    >>> fit.components, round(fit.coefficients["urban"], 1)
    (Components(['age']), 2.0)
    """

    method: str  #: The name of the estimator.
    solution: Solution
    known_concurvity: dict[str, float] | None = None
    anchors: Mapping[int, Measure] = field(default_factory=dict)  # by the position of the term
    # An estimator that is not backfitting brings its own bias correction.
    own_correction: Callable[[], Correction] | None = None
    linked: Response | None = None  # with a link, the solution is that of a working response
    formula: Formula | None = None

    _internal = (
        "solution correction own_correction known_concurvity anchors sample linked response formula"
    )

    def __repr__(self) -> str:
        return (
            f"<AdditiveFit of {self.sample.response!r} by {self.method.lower()}, {self.bandwidth}>"
        )

    @property
    def response(self) -> Response:
        return self.linked or Response(self.solution.terms.sample, IDENTITY)

    @property
    def sample(self) -> Sample:
        return self.response.sample

    @property
    def family(self) -> FamilyName:
        """The family of the response, which sets the link."""
        return self.response.family.name

    @cached_property
    def correction(self) -> Correction:
        return self.own_correction() if self.own_correction else Correction(self.solution)

    @property
    def bandwidth(self) -> Bandwidth:
        """The bandwidths of the smooth columns. Passing them back reproduces the fit."""
        return self.solution.bandwidth

    @property
    def history(self) -> pd.DataFrame | None:
        """After an iteration, the largest change in each term in each sweep."""
        return self.solution.history

    @property
    def converged(self) -> bool:
        """Whether the equations are solved."""
        return bool(self.solution.converged)

    @cached_property
    def concurvity(self) -> pd.Series:
        """For each term, the measure of :func:`concurvity`."""
        known = self.known_concurvity or measure_concurvity(self.solution.terms)
        return pd.Series(known, name="concurvity")

    @cached_property
    def edf(self) -> pd.Series:
        """Each smooth term's degrees of freedom, which are the trace of its smoother less one."""
        values = [component.edf for component in self.solution.components]
        return pd.Series(values, self.solution.terms.labels, dtype=float)

    @cached_property
    def _shifts(self) -> list[float]:
        """The mean of each centred component under the measure that is to make it zero."""
        # A working response has weights of its own, under which the solution is centred.
        shifts = [
            float(self.sample.mean(own.at_the_rows())) if self.linked else 0.0
            for own in self.solution.components
        ]
        for a, (points, masses) in self.anchors.items():
            shifts[a] = float(masses @ self.solution.components[a].centred.evaluate(points))
        return shifts

    @cached_property
    def intercept(self) -> Estimate:
        """The constant c."""
        solution, sample = self.solution, self.solution.terms.sample
        linear = solution.terms.design(sample.X)[1] @ solution.coefficients
        value = sample.mean(sample.y - linear) + sum(self._shifts)
        return Estimate(float(value), "intercept", self._intercept_spread)

    @cached_property
    def components(self) -> Components:
        """The smooth components, each a :class:`Curve`."""
        curves = [
            replace(own.less(own.mean + self._shifts[a]), uncertainty=partial(self._spread, a))
            for a, own in enumerate(self.solution.components)
        ]
        return Components(self.solution.terms, curves)

    @cached_property
    def partial_means(self) -> Components:
        """The curves g = c + m before centring, from marginal integration or instruments.

        Their bands take as given the covariates, and so the measure that is averaged over.
        """
        if (removed := self.solution.removed_mean) is None:
            raise ValueError(f"{self.method.lower()} has no partial means; use components")
        curves = [
            replace(own.less(-removed), uncertainty=partial(self._partial_mean_spread, a))
            for a, own in enumerate(self.solution.components)
        ]
        return Components(self.solution.terms, curves)

    @cached_property
    def unsupported(self) -> pd.Series:
        """The share of each average that is off the data, from marginal integration."""
        if (shares := self.solution.unsupported) is None:
            raise ValueError(f"{self.method.lower()} does not average over a measure")
        return shares

    @cached_property
    def coefficients(self) -> dict[str, Estimate]:
        """The linear terms' coefficients, each an :class:`Estimate`."""
        names = self.solution.terms.design(self.sample.X[:1])[0]
        values = self.solution.coefficients.tolist()
        return ByLabel(
            (name, Estimate(values[k], name, partial(self._coefficient_spread, k)))
            for k, name in enumerate(names)
        )

    @cached_property
    def fixed_effects(self) -> dict[str, pd.Series]:
        """For each absorbed column, the effect of each level. The intercept holds their mean."""
        effects = self.solution.terms.sample.effects
        return ByLabel(effects.by_factor(self.solution.fixed_effects) if effects else {})

    @cached_property
    def tests(self) -> dict[str, HypothesisTest]:
        """For each term, a test that it has no effect; for a category, one of all its levels."""
        terms, curves = self.solution.terms, self.components.values()
        return ByLabel(term_tests(terms, curves, self.coefficients, self.correction))

    def _measure(self, a: int) -> Measure:
        """That under which component a has mean zero."""
        own = self.solution.components[a]
        if self.linked and a not in self.anchors:
            bins = own.smoother.bins
            return bins.nodes, bins.sums(self.sample.weights) / len(self.sample)
        return self.anchors.get(a, own.measure)

    def _spread(self, a: int, points: Array) -> Spread:
        weights = self.correction.component(a, points, self._measure(a))
        return self.correction.spread(weights, self.edf.iloc[a] + 1)

    def _coefficient_spread(self, k: int) -> Spread:
        return self.correction.spread(self.correction.coefficients()[k : k + 1])

    def _partial_mean_spread(self, a: int, points: Array) -> Spread:
        weights = self.correction.component(a, points, self.solution.components[a].measure)
        weights += self.correction.others_in_the_partial_mean(a)
        return self.correction.plus_the_mean(weights, self.edf.iloc[a] + 1)

    def _intercept_spread(self) -> Spread:
        terms, correction = self.solution.terms, self.correction
        weights = (
            -terms.sample.mean(terms.design(terms.sample.X)[1])[None] @ correction.coefficients()
        )
        for a, own in enumerate(self.solution.components):
            if self.linked or a in self.anchors:
                point = own.measure[0][:1]  # it cancels, leaving the difference of the two means
                weights += correction.component(a, point, own.measure)
                weights -= correction.component(a, point, self._measure(a))
        return correction.plus_the_mean(weights)

    def _read(self, X: Data, offset: Data = None) -> NewRows:
        return NewRows(X, offset, self.sample, self.formula)

    def terms(self, X: Data = None) -> pd.DataFrame:
        """What each component and linear term adds at each row; by default the sample's."""
        terms, sample = self.solution.terms, self.sample
        points = sample.X if X is None else self._read(X).points
        values = {}
        for term, curve in zip(terms.smooth, self.components.values(), strict=True):
            values[term.label] = (curve.evaluate if X is None else curve.checked)(
                term.arguments(points)
            )
        names, Z = terms.design(points)
        values |= dict(zip(names, (Z * self.solution.coefficients).T, strict=True))
        index = sample.index if X is None else X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, index)

    def predict(self, X: Data, *, offset: Data = None) -> Array:
        """The mean response at each row of ``X``. Columns are matched by name, and extras ignored.

        ``X`` must also hold any absorbed columns. A fit with an offset needs the new ``offset``,
        unless its formula gives one; ``offset=0`` gives rates.
        """
        new = self._read(X, offset)
        index = self.intercept + self.terms(X).to_numpy().sum(axis=1)
        return self.response.family.mean(index + new.offset + new.effects(self.fixed_effects))

    def predict_interval(
        self, X: Data, level: float = 0.95, kind: Kind = "mean", *, offset: Data = None
    ) -> Interval:
        """``(lower, upper)`` for the ``"mean"`` response at each row, or a new ``"observation"``.

        Limits are NaN beyond the data. For an observation, the errors may be skewed and their
        spread may change with the covariates; a count may be overdispersed.
        """
        new = self._read(X, offset)
        return interval_at(self.solution, self.correction, self.response, new, level, kind)

    def marginal_effects(self, level: float = 0.95) -> pd.DataFrame:
        """A table of each column's average slope, and of each level's average contrast.

        They are on the scale of the response, so a logit's are changes in probability. The
        averages run over the sample, less any rows piled at an end of a curve's column. A contrast
        is with the category's first level. What fixed effects absorb has no row.
        """
        changes = changes_of(self.sample, self.solution.terms.smooth_columns)
        changes = self.formula.changes(changes, self.sample) if self.formula else changes
        average = partial(AverageChange, self.solution, self.correction, self.response)
        estimates = {label: average(change).estimate(label) for label, change in changes.items()}
        return estimates_table(estimates, level)

    def evaluate(self, X: Array) -> Array:
        """The index at a numeric matrix of points, with no checks and no warnings."""
        return self.solution.index(X)

    @property
    def residuals(self) -> Array:
        """The response less the fit."""
        return self.sample.y - self.fitted if self.linked else self.solution.residuals.copy()

    @property
    def fitted(self) -> Array:
        """The fitted mean of each observation."""
        return self.response.mean(self.solution.fitted)

    def observations(self) -> pd.DataFrame:
        """The ``observed``, ``fitted`` and ``residual`` value of each row used, by its index."""
        return self.sample.beside(self.fitted)

    def normalise(
        self, *, at: Mapping[Any, Any] | None = None, measure: Mapping[Any, Any] | None = None
    ) -> "AdditiveFit":
        """The same fit with constants moved between the components and the intercept.

        Parameters
        ----------
        at : mapping
            For each component named, the point at which it is to be zero.
        measure : mapping
            For each component named, the measure under which its mean is to be zero:
            a sample of points, or a density, which is called on a grid over the support.
        """
        anchors = read_measures(self.components, self.components.position, at or {}, measure or {})
        return replace(self, anchors={**self.anchors, **anchors})

    def summary(self) -> Summary:
        """How each column was treated, its coefficient or bandwidth, its test, and the fit."""
        return summarise(self)

    def plot(
        self, axes: Any = None, *, residuals: bool = True, categories: bool = True, **options: Any
    ) -> Array:
        """Draw each component with its band, and each category's coefficients, on one y scale.

        Partial ``residuals`` are drawn unless there is a link. With your own ``axes``, categories
        get any that the components leave. Other keywords go to ``Curve.plot``.
        """
        shown = self.residuals if residuals and not self.linked else None
        terms = self.solution.terms
        columns = [terms.sample.columns[j] for j in terms.linear] if categories else []
        return draw_terms(
            self.components.values(), columns, self.coefficients, shown, axes, options
        )

    def plot_residuals(self, axes: Any = None) -> Array:
        """Draw three checks on the residuals: their mean, their spread and their distribution."""
        from nplearn.core.diagnostics import draw_residuals

        family, fitted = self.response.family, self.fitted
        return draw_residuals(self.sample, fitted, family.variance(fitted), family.is_binary, axes)

    def to_frame(self, level: float | None = 0.95) -> pd.DataFrame:
        """All components of one variable on their grids, stacked in one table."""
        return stacked(self.components, level)


def fit_smoothly(terms: Terms, bandwidth: Any = "auto", degree: Degree = "auto") -> AdditiveFit:
    """The default fit on checked data."""
    return AdditiveFit("Smooth backfitting", solve_smoothly(terms, bandwidth, degree))
