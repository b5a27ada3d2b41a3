"""The fit that every additive estimator returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from nplearn.additive.concurvity import measure as measure_concurvity
from nplearn.additive.model import Model
from nplearn.additive.solution import Solution
from nplearn.core.arrays import Array, Data, Function
from nplearn.core.columns import ByLabel, position_of
from nplearn.core.curve import Curve, stacked
from nplearn.core.estimate import Estimate
from nplearn.core.inputs import encode_points
from nplearn.core.spread import Spread
from nplearn.core.summary import Summary
from nplearn.smoothing.bandwidth import Bandwidth, join

DOUBTFUL = 0.25  # a partial mean with more of its measure than this off the data


class Components(Mapping[Any, Curve]):
    """Curves by column name, by a column's position in X, or by a pair of names."""

    def __init__(self, model: Model, curves: list[Curve]) -> None:
        self._model, self._curves = model, curves

    def term(self, key: Any) -> int:
        """Which smooth term a key refers to."""
        names = self._model.sample.names
        try:
            wanted = {position_of(k, names) for k in (key if isinstance(key, tuple) else [key])}
            return [wanted <= set(term) for term in self._model.terms].index(True)
        except ValueError:
            raise KeyError(
                f"{key!r} is not a smooth component; those are {list(self)}. "
                "Linear terms are in fit.coefficients"
            ) from None

    def __getitem__(self, key: Any) -> Curve:
        return self._curves[self.term(key)]

    def __iter__(self) -> Iterator[Any]:
        return (c.names[0] if len(c.names) == 1 else tuple(c.names) for c in self._curves)

    def __len__(self) -> int:
        return len(self._curves)

    def __repr__(self) -> str:
        return f"Components({list(self)})"


@dataclass(frozen=True, eq=False, repr=False)
class AdditiveFit:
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
    anchors: Mapping[int, tuple[Array, Array]] = field(default_factory=dict)  # points, masses

    def __repr__(self) -> str:
        return (
            f"<AdditiveFit of {self.model.sample.response!r} by "
            f"{self.method.lower()}, {self.bandwidth}>"
        )

    @property
    def model(self) -> Model:
        return self.solution.model

    @property
    def bandwidth(self) -> Bandwidth:
        """The bandwidths of the smooth columns. Passing them back reproduces the fit."""
        joined = join([smoother.bandwidth for smoother in self.solution.smoothers])
        return joined.select([self.model.sample.names[j] for j in self.model.smooth])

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
        return (
            measure_concurvity(self.model)
            if self.known_concurvity is None
            else self.known_concurvity
        )

    @cached_property
    def edf(self) -> pd.Series:
        """Degrees of freedom of each smooth term: the trace of its smoother, less one."""
        return pd.Series(self.solution.edf, self.model.labels, dtype=float)

    @cached_property
    def _offsets(self) -> list[float]:
        offsets = list(self.solution.means)
        for a, (points, masses) in self.anchors.items():
            offsets[a] = float(masses @ self._curve(a, 0.0).evaluate(points))
        return offsets

    @cached_property
    def intercept(self) -> float:
        """The constant c."""
        sample = self.model.sample
        linear = self.model.linear_terms(sample.X)[1] @ self.solution.coefficients
        return float(sample.mean(sample.y - linear) + sum(self._offsets) - sum(self.solution.means))

    def _curve(self, a: int, offset: float) -> Curve:
        part, unsupported = self.model.parts[a], self.solution.unsupported
        return Curve(
            function=partial(_less, self.solution.functions[a], offset),
            columns=part.columns,
            domain=self.solution.domains[a],
            label=f"effect on {part.response}",
            observed=part.X,
            doubtful=partial(_exceeds, unsupported[a], DOUBTFUL) if unsupported else None,
        )

    @cached_property
    def components(self) -> Components:
        """The smooth components, each a :class:`Curve`."""
        curves = [
            replace(self._curve(a, c), uncertainty=partial(self._spread, a))
            for a, c in enumerate(self._offsets)
        ]
        return Components(self.model, curves)

    @cached_property
    def partial_means(self) -> Components:
        """From marginal integration or instruments: the curves g = c + m before centring.

        Their bands take as given the covariates, and so the measure that is averaged over.
        """
        if self.solution.level is None:
            raise ValueError(f"{self.method.lower()} has no partial means; use components")
        curves = [
            replace(self._curve(a, -self.solution.level), uncertainty=partial(self._mean_spread, a))
            for a in range(len(self.model.terms))
        ]
        return Components(self.model, curves)

    @cached_property
    def unsupported(self) -> pd.Series:
        """From marginal integration: the share of each average that is off the data."""
        if self.solution.unsupported is None:
            raise ValueError(f"{self.method.lower()} does not average over a measure")
        probes = [
            np.quantile(part.X, np.arange(0.02, 1, 0.04), axis=0) for part in self.model.parts
        ]
        shares = [
            share(x).mean() for share, x in zip(self.solution.unsupported, probes, strict=True)
        ]
        return pd.Series(shares, self.model.labels, name="unsupported")

    @cached_property
    def coefficients(self) -> dict[str, Estimate]:
        """The linear terms' coefficients, each an :class:`Estimate`."""
        names = self.model.linear_terms(self.model.sample.X[:1])[0]
        values = self.solution.coefficients.tolist()
        return ByLabel(
            (name, Estimate(values[k], name, partial(self._coefficient_spread, k)))
            for k, name in enumerate(names)
        )

    def _spread_of(self, rows: Array, edf: float | None = None) -> Spread:
        twin = self.solution.twin
        return twin.noise.spread(rows @ twin.data, twin.root(rows), edf)

    def _contrast(self, a: int, points: Array, anchor: tuple[Array, Array] | None = None) -> Array:
        anchor = anchor or self.solution.smoothers[a].cells.measure(self.model.parts[a])
        return self.solution.twin.contrast(a, points, *anchor)

    def _spread(self, a: int, points: Array) -> Spread:
        return self._spread_of(self._contrast(a, points, self.anchors.get(a)), self.edf.iloc[a] + 1)

    def _mean_spread(self, a: int, points: Array) -> Spread:
        assert self.solution.level_row
        rows = self._contrast(a, points) + self.solution.level_row(a)
        spread, sample = self._spread_of(rows, self.edf.iloc[a] + 1), self.model.sample
        return replace(spread, centre=spread.centre + sample.mean(sample.y))

    def _coefficient_spread(self, k: int) -> Spread:
        return self._spread_of(self.solution.twin.coefficient_rows()[k : k + 1])

    def terms(self, X: Data = None) -> pd.DataFrame:
        """What each component and linear term adds at each row; by default the sample's."""
        sample = self.model.sample
        points = sample.X if X is None else encode_points(X, sample.columns)
        parts = zip(self.model.labels, self.model.terms, self.components.values(), strict=True)
        values = {
            label: curve.evaluate(points[:, list(term)])
            if X is None
            else curve(*points[:, list(term)].T)
            for label, term, curve in parts
        }
        names, Z = self.model.linear_terms(points)
        values |= dict(zip(names, (Z * self.solution.coefficients).T, strict=True))
        index = sample.index if X is None else X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, index)

    def predict(self, X: Data) -> Array:
        """The fit at each row of ``X``. Columns are matched by name, and extras ignored."""
        return self.intercept + self.terms(X).to_numpy().sum(axis=1)

    def evaluate(self, X: Array) -> Array:
        """The fit at a numeric matrix of points, with no checks and no warnings."""
        total = self.intercept + self.model.linear_terms(X)[1] @ self.solution.coefficients
        for term, curve in zip(self.model.terms, self.components.values(), strict=True):
            total = total + curve.evaluate(X[:, list(term)])
        return total

    @property
    def residuals(self) -> Array:
        """The response less the fit."""
        return self.solution.residuals.copy()

    @property
    def fitted(self) -> Array:
        """The fit at the observations."""
        return self.model.sample.y - self.residuals

    def observations(self) -> pd.DataFrame:
        """The ``observed``, ``fitted`` and ``residual`` value of each row used, by its index."""
        return self.model.sample.beside(self.fitted)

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
        from nplearn.additive.normalisation import anchors

        return replace(
            self, anchors={**self.anchors, **anchors(self.components, at or {}, measure or {})}
        )

    def summary(self) -> Summary:
        """How each column was treated, its bandwidth or coefficient, and diagnostics."""
        from nplearn.additive.report import summarise

        return summarise(self)

    def plot(self, axes: Any = None, *, residuals: bool = True, **options: Any) -> Array:
        """Draw each component with its band, partial residuals and rug, on one y scale.

        Other keywords go to ``Curve.plot``. Returns an array of axes.
        """
        from nplearn.additive.report import draw_components

        return draw_components(
            self.components.values(), self.residuals if residuals else None, axes, options
        )

    def to_frame(self, level: float | None = 0.95) -> pd.DataFrame:
        """All components of one variable on their grids, stacked in one table."""
        return stacked(self.components, level)


def _less(function: Function, constant: float, points: Array) -> Array:
    return function(points) - constant


def _exceeds(function: Function, limit: float, points: Array) -> Array:
    return function(points) > limit
