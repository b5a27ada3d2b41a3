"""What the results of all the generated-covariate models share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array
from nplearn.core.curve import Curve
from nplearn.core.curve_table import stacked
from nplearn.core.estimate import Estimate, estimates_table
from nplearn.core.public import Public
from nplearn.core.summary import Summary
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.inference import Inference
from nplearn.two_step.rivals import linear_rivals
from nplearn.two_step.stages import Regression
from nplearn.two_step.strength import Strength


@dataclass(frozen=True, eq=False, repr=False)
class GeneratedFit(Public):
    """A model with a generated covariate.

    Bands and standard errors include the first stage. They are computed when one of them is
    first needed, as by ``summary()`` or ``plot()``.
    """

    title: str
    inference: Inference
    strength: Strength | None  #: How strong the instruments are; None for a model without any.
    curves: dict[str, Curve]  #: The curves that ``plot`` draws, by name.
    estimates: dict[str, Estimate]  #: The numbers that ``summary`` reports, by name.
    facts: dict[str, Any]

    _internal = "inference title facts"

    def __repr__(self) -> str:
        return (
            f"<{self.title} of {self.inference.sample.response!r}: "
            f"{', '.join([*self.curves, *self.estimates])}>"
        )

    @property
    def first_stage(self) -> Regression | None:
        """The first stage's regression, or None if none was fitted, as when you supply a control.

        In a model with a control, automatic bandwidths leave each row out of its own first stage.
        There ``generated`` need not equal this fit's residuals.
        """
        return self.inference.model.first

    @property
    def generated(self) -> Array:
        """The generated covariate at each observation used."""
        return self.inference.model.generated.copy()

    @property
    def bandwidth(self) -> Bandwidth:
        """The bandwidths of the second stage. Passing them back reproduces the fit."""
        return self.inference.model.bandwidth

    def _notes(self) -> list[str]:
        return []

    def summary(self) -> Summary:
        """Diagnostics of the first stage and the support, the estimates, and linear rivals."""
        facts = (
            self.inference.sample.facts
            | (self.strength.facts if self.strength else {})
            | self.facts
        )
        if (first := self.first_stage) is not None:
            kind = (
                "kernel"
                if isinstance(first, LocalFit)
                else "additive"
                if first.solution.terms.smooth
                else "linear"
            )
            facts.setdefault("first stage", kind)
        sample = self.inference.sample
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
        unidentified: dict[str, list[str]] = {}
        for name, estimate in self.estimates.items():
            if estimate.reason:
                unidentified.setdefault(estimate.reason, []).append(name)
        notes = [
            f"Not identified: {', '.join(names)}, as {why}." for why, names in unidentified.items()
        ]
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
        notes += [*self.bandwidth.notes, *self._notes(), self.inference.description]
        return Summary(self.title, facts, tables, tuple(notes))

    def to_frame(self, level: float | None = 0.95) -> pd.DataFrame:
        """All ``curves`` of one variable on their grids, stacked in one table."""
        return stacked(self.curves, level)

    def plot(self, axes: Any = None, **options: Any) -> Array:
        """Draw each of ``curves`` with its band. Other keywords go to ``Curve.plot``."""
        from nplearn.core.drawing import one_legend, panels

        axes = panels(len(self.curves), axes)
        for curve, ax in zip(self.curves.values(), axes, strict=True):
            curve.plot(ax, **options)
        one_legend(axes)
        return axes
