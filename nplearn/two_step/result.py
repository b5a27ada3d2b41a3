"""What the results of all the generated-covariate models share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nplearn.additive.fit import AdditiveFit
from nplearn.core.arrays import Array
from nplearn.core.columns import position_of
from nplearn.core.curve import Curve, stacked
from nplearn.core.estimate import Estimate, estimates_table
from nplearn.core.precision import as_stored
from nplearn.core.sample import Sample
from nplearn.core.spread import Spread
from nplearn.core.summary import Summary
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.refits import Refits
from nplearn.two_step.rivals import linear_rivals
from nplearn.two_step.stages import Regression
from nplearn.two_step.strength import Strength


@dataclass(frozen=True, eq=False, repr=False)
class GeneratedFit:
    """A model with a generated covariate.

    Bands and standard errors include the first stage. They come from refits that
    run when one of them is first needed, as by ``summary()`` or ``plot()``.
    """

    title: str
    refits: Refits
    strength: Strength | None
    curves: dict[str, Curve]
    estimates: dict[str, Estimate]
    facts: dict[str, Any]

    def __repr__(self) -> str:
        return (
            f"<{self.title} of {self.refits.sample.response!r}: "
            f"{', '.join([*self.curves, *self.estimates])}>"
        )

    @property
    def first_stage(self) -> Regression | None:
        """The fit that generated the covariate; None if you supplied its values."""
        return self.refits.solved.first

    @property
    def generated(self) -> Array:
        """The generated covariate at each observation used."""
        return self.refits.solved.generated.copy()

    @property
    def bandwidth(self) -> Bandwidth:
        """The bandwidths of the second stage. Passing them back reproduces the fit."""
        return self.refits.solved.bandwidth

    def _notes(self) -> list[str]:
        return []

    def summary(self) -> Summary:
        """Diagnostics of the first stage and the support, the estimates, and linear rivals."""
        facts = (
            self.refits.sample.facts | (self.strength.facts if self.strength else {}) | self.facts
        )
        if (first := self.first_stage) is not None:
            kind = (
                "kernel"
                if isinstance(first, LocalFit)
                else "additive"
                if first.model.terms
                else "linear"
            )
            facts.setdefault("first stage", kind)
        sample = self.refits.sample
        spans = dict(zip(sample.names, np.ptp(sample.X, axis=0), strict=True))
        facts["bandwidths"] = ", ".join(
            f"{name} "
            + (
                "(straight line)"
                if h > 50 * spans.get(name, np.ptp(self.generated))
                else f"{h:.3g}"
            )
            for name, h in zip(self.bandwidth.names, self.bandwidth, strict=True)
        )
        notes = [f"{name} is NaN: {e.reason}." for name, e in self.estimates.items() if e.reason]
        if self.strength:
            notes.append(
                "F is robust, holds the covariates fixed flexibly, and is the larger "
                "of those for linear and cubic instruments."
            )
        tables = {"estimates": estimates_table(self.estimates)}
        roles = sample.roles
        if endogenous := roles.get("x") or roles.get("treated") or roles.get("t"):
            tables["for comparison"] = linear_rivals(sample, endogenous)
            notes.append(
                "Least squares and 2SLS take every column as linear, with the usual "
                f"{'robust' if sample.groups is None else 'clustered'} standard errors."
            )
        notes += [*self.bandwidth.notes, *self._notes(), self.refits.description]
        return Summary(self.title, facts, tables, tuple(notes))

    def to_frame(self, level: float | None = 0.95) -> pd.DataFrame:
        """All ``curves`` of one variable on their grids, stacked in one table."""
        return stacked(self.curves, level)

    def plot(self, axes: Any = None, **options: Any) -> Array:
        """Draw each of ``curves`` with its band. Other keywords go to ``Curve.plot``."""
        from nplearn.core.drawing import panels

        axes = panels(len(self.curves), axes)
        for curve, ax in zip(self.curves.values(), axes, strict=True):
            curve.plot(ax, **options)
        return axes


def read_values(sample: Sample, values: Mapping[str, Any]) -> dict[str, float]:
    """Chosen values of covariates, encoded."""
    columns = [sample.columns[j] for j in sample.roles["covariates"]]
    names = [column.name for column in columns]
    encoded = {
        name: float(columns[position_of(name, names)].encode([value])[0])
        for name, value in values.items()
    }
    for name, value in encoded.items():
        x = sample.X[:, sample.names.index(name)]
        if not as_stored(x.min(), value) <= value <= as_stored(x.max(), value):
            raise ValueError(
                f"{name} = {values[name]!r} lies beyond the data, [{x.min():.4g}, {x.max():.4g}]"
            )
    return encoded


def contributions(fit: AdditiveFit, names: list[str], X: Array) -> Array:
    """The sum at X of the centred terms of the named columns, each in a term of its own."""
    model, total = fit.model, np.zeros(len(X))
    start = 0
    for j, column in enumerate(model.sample.columns):
        if j in model.linear:
            own = column.expand(model.sample.X[:, j])[1]
            beta = fit.solution.coefficients[start : start + own.shape[1]]
            start += own.shape[1]
            if column.name in names:
                total += (
                    column.expand(X[:, names.index(column.name)])[1] - model.sample.mean(own)
                ) @ beta
        elif column.name in names:
            total += fit.components[column.name].evaluate(X[:, [names.index(column.name)]])
    return total


def _component(name: str, solved: Any, points: Array) -> Array:
    return solved.additive.components[name].evaluate(points)


def _coefficient(name: str, solved: Any) -> float:
    return solved.additive.coefficients[name].value


def _at_least(estimate: Estimate, given: Estimate) -> Spread:
    """The refits' spread, widened if need be to the one that takes the first stage as given.

    A level with one row, or in one cluster, is fitted exactly whatever its weight. Refits then
    see no error in its coefficient, while the additive fit's own sandwich allows for that.
    """
    spread = estimate.uncertainty()
    missing = max(given.std_error**2 - spread.std_error[0] ** 2, 0)
    return replace(spread, root=np.append(spread.root, [[missing**0.5]], axis=1))


def additive_terms(
    refits: Refits, names: list[str]
) -> tuple[dict[str, Curve], dict[str, Estimate]]:
    """The named smooth components, and all linear terms, of the solved model's additive fit."""
    fit = refits.solved.additive
    if fit is None:
        return {}, {}
    curves = {
        name: refits.curve(partial(_component, name), c.columns, c.domain, c.label, c.observed)
        for name, c in fit.components.items()
        if name in names
    }
    estimates = {}
    for name, given in fit.coefficients.items():
        estimate = refits.estimate(partial(_coefficient, name), name)
        estimates[name] = replace(estimate, uncertainty=partial(_at_least, estimate, given))
    return curves, estimates
