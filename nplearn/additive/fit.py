"""The fit that every additive estimator returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd

from nplearn.additive.concurvity import measure as measure_concurvity
from nplearn.additive.correction import Correction, Measure
from nplearn.additive.normalisation import read_measures
from nplearn.additive.report import draw_components, summarise
from nplearn.additive.solution import Solution
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array, Data
from nplearn.core.columns import ByLabel, position_of
from nplearn.core.curve import Curve, stacked
from nplearn.core.estimate import Estimate
from nplearn.core.inputs import encode_points
from nplearn.core.public import Public
from nplearn.core.sample import Sample
from nplearn.core.spread import Spread
from nplearn.core.summary import Summary
from nplearn.smoothing.bandwidth import Bandwidth, join


class Components(Public, Mapping[Any, Curve]):
    """Curves by column name, by a column's position in X, or by a pair of names."""

    _internal = "position"

    def __init__(self, terms: Terms, curves: list[Curve]) -> None:
        self._terms, self._curves = terms, curves

    def position(self, key: Any) -> int:
        """Which smooth term a key refers to."""
        names = self._terms.sample.names
        try:
            wanted = {position_of(k, names) for k in (key if isinstance(key, tuple) else [key])}
            return [wanted <= set(own) for own in self._terms.layout].index(True)
        except ValueError:
            raise KeyError(
                f"{key!r} is not a smooth component; those are {list(self)}. "
                "Linear terms are in fit.coefficients"
            ) from None

    def __getitem__(self, key: Any) -> Curve:
        return self._curves[self.position(key)]

    def __iter__(self) -> Iterator[Any]:
        return (c.names[0] if len(c.names) == 1 else tuple(c.names) for c in self._curves)

    def __len__(self) -> int:
        return len(self._curves)

    def __repr__(self) -> str:
        return f"Components({list(self)})"


@dataclass(frozen=True, eq=False, repr=False)
class AdditiveFit(Public):
    """An additive model: an intercept, smooth components and linear terms.

    Their sum is ``predict``. Components have mean zero over the sample, unless
    :meth:`normalise` has asked for something else.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = {"age": rng.uniform(0, 80, 500), "urban": rng.random(500) < 0.5}
    >>> y = np.sqrt(X["age"]) + 2 * X["urban"] + 0.1 * rng.normal(size=500)
    >>> fit = npl.smooth_backfitting(X, y)
    >>> fit.components, round(fit.coefficients["urban"], 1)
    (Components(['age']), 2.0)
    """

    method: str
    solution: Solution
    known_concurvity: pd.Series | None = None
    anchors: Mapping[int, Measure] = field(default_factory=dict)  # by the position of the term
    own_correction: Callable[[], Correction] | None = (
        None  # of an estimator that is not backfitting
    )

    _internal = "solution correction own_correction known_concurvity anchors sample"

    def __repr__(self) -> str:
        return (
            f"<AdditiveFit of {self.sample.response!r} by {self.method.lower()}, {self.bandwidth}>"
        )

    @property
    def sample(self) -> Sample:
        return self.solution.terms.sample

    @cached_property
    def correction(self) -> Correction:
        return self.own_correction() if self.own_correction else Correction(self.solution)

    @property
    def bandwidth(self) -> Bandwidth:
        """The bandwidths of the smooth columns. Passing them back reproduces the fit."""
        joined = join([smoother.bandwidth for smoother in self.solution.smoothers])
        return joined.select([self.sample.names[j] for j in self.solution.terms.smooth_columns])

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
        known = self.known_concurvity
        return measure_concurvity(self.solution.terms) if known is None else known

    @cached_property
    def edf(self) -> pd.Series:
        """Degrees of freedom of each smooth term: the trace of its smoother, less one."""
        values = [component.edf for component in self.solution.components]
        return pd.Series(values, self.solution.terms.labels, dtype=float)

    @cached_property
    def _shifts(self) -> list[float]:
        """The mean of each centred component under the measure that is to make it zero."""
        shifts = [0.0] * len(self.solution.components)
        for a, (points, masses) in self.anchors.items():
            shifts[a] = float(masses @ self.solution.components[a].centred.evaluate(points))
        return shifts

    @cached_property
    def intercept(self) -> Estimate:
        """The constant c."""
        linear = self.solution.terms.design(self.sample.X)[1] @ self.solution.coefficients
        value = self.sample.mean(self.sample.y - linear) + sum(self._shifts)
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
        """From marginal integration or instruments: the curves g = c + m before centring.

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
        """From marginal integration: the share of each average that is off the data."""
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

    def _weights(self, a: int, points: Array, measure: Measure | None = None) -> Array:
        """The weights of component a less its mean under a measure, by default the sample."""
        own = self.solution.components[a]
        measure = measure or own.smoother.bins.measure(own.term.sample)
        return self.correction.component(a, points, measure)

    def _spread(self, a: int, points: Array) -> Spread:
        weights = self._weights(a, points, self.anchors.get(a))
        return self.correction.spread(weights, self.edf.iloc[a] + 1)

    def _coefficient_spread(self, k: int) -> Spread:
        return self.correction.spread(self.correction.coefficients()[k : k + 1])

    def _plus_the_mean(self, weights: Array, edf: float | None = None) -> Spread:
        """The spread of the mean of y plus the estimates that have these weights."""
        by_row = self.correction.on_the_rows(weights) + 1 / len(self.sample)
        spread = self.correction.spread_by_row(by_row, edf)
        return replace(spread, centre=spread.centre + self.sample.mean(self.sample.y))

    def _partial_mean_spread(self, a: int, points: Array) -> Spread:
        weights = self._weights(a, points) + self.correction.others_in_the_partial_mean(a)
        return self._plus_the_mean(weights, self.edf.iloc[a] + 1)

    def _intercept_spread(self) -> Spread:
        means = self.sample.mean(self.solution.terms.design(self.sample.X)[1])
        weights = -means[None] @ self.correction.coefficients()
        for a, measure in self.anchors.items():
            point = measure[0][:1]  # it cancels, leaving the difference of the two means
            weights += self._weights(a, point) - self._weights(a, point, measure)
        return self._plus_the_mean(weights)

    def terms(self, X: Data = None) -> pd.DataFrame:
        """What each component and linear term adds at each row; by default the sample's."""
        terms, sample = self.solution.terms, self.sample
        points = sample.X if X is None else encode_points(X, sample.columns)
        values = {}
        for term, curve in zip(terms.smooth, self.components.values(), strict=True):
            own = term.arguments(points)
            values[term.label] = curve.evaluate(own) if X is None else curve(*own.T)
        names, Z = terms.design(points)
        values |= dict(zip(names, (Z * self.solution.coefficients).T, strict=True))
        index = sample.index if X is None else X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, index)

    def predict(self, X: Data) -> Array:
        """The fit at each row of ``X``. Columns are matched by name, and extras ignored."""
        return self.intercept + self.terms(X).to_numpy().sum(axis=1)

    def evaluate(self, X: Array) -> Array:
        """The fit at a numeric matrix of points, with no checks and no warnings."""
        return self.sample.mean(self.sample.y) + self.solution.effect(self.sample.names, X)

    @property
    def residuals(self) -> Array:
        """The response less the fit."""
        return self.solution.residuals.copy()

    @property
    def fitted(self) -> Array:
        """The fit at the observations."""
        return self.sample.y - self.residuals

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
        """How each column was treated, its bandwidth or coefficient, and diagnostics."""
        estimates = self.intercept, self.coefficients
        normalised = [self.solution.terms.labels[a] for a in self.anchors]
        return summarise(
            self.method, self.solution, self.correction, *estimates, self.concurvity, normalised
        )

    def plot(self, axes: Any = None, *, residuals: bool = True, **options: Any) -> Array:
        """Draw each component with its band, partial residuals and rug, on one y scale.

        Other keywords go to ``Curve.plot``. Returns an array of axes.
        """
        return draw_components(
            self.components.values(), self.residuals if residuals else None, axes, options
        )

    def to_frame(self, level: float | None = 0.95) -> pd.DataFrame:
        """All components of one variable on their grids, stacked in one table."""
        return stacked(self.components, level)
