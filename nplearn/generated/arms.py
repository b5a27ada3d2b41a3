"""The regression among those who made one choice: E[Y | W, P = p, D = d] = m(W) + k(p).

Sample selection fits one such arm, and the Roy model two.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nplearn.additive.fit import AdditiveFit
from nplearn.core.arrays import Array
from nplearn.core.curve import Curve
from nplearn.core.sample import Sample
from nplearn.generated.propensity import PROPENSITY, Propensity
from nplearn.generated.result import contributions
from nplearn.generated.series_pilot import covariate_span, series_pilot
from nplearn.generated.stages import Stages, layout
from nplearn.generated.surface import quantile_groups
from nplearn.smoothing.bandwidth import Bandwidth, join

RAREST = 0.05  # no row stands for more than twenty


@dataclass(frozen=True, eq=False)
class Arm:
    """The fit that holds m, and the one that holds k. At a numeric bandwidth they are one."""

    covariates: AdditiveFit
    selection: AdditiveFit

    @property
    def k(self) -> Curve:
        return self.selection.components[PROPENSITY]

    @property
    def level(self) -> float:
        """What the centred terms of m leave out."""
        sample = self.covariates.model.sample
        return float(sample.mean(sample.y))

    @property
    def edf(self) -> dict[str, float]:
        return dict(self.covariates.edf) | dict(self.selection.edf)

    @property
    def bandwidth(self) -> Bandwidth:
        return join([self.covariates.bandwidth, self.selection.bandwidth]).select(list(self.edf))

    def terms(self, names: list[str], X: Array) -> Array:
        """The sum at X of the centred terms of the named covariates."""
        return contributions(self.covariates, names, X)


def fit_arm(
    sample: Sample,
    choice: int,
    propensity: Propensity,
    linear: tuple[str, ...],
    degree: Any,
    stages: Stages,
) -> Arm:
    """Fit the rows whose D equals ``choice``."""
    rows, stage = sample.X[:, 0] == choice, f"arm {choice}"
    stages = stages.at(stage, stages.given["second"]).at(f"{stage} m", stages.given["second"])
    chosen, p = sample.take(rows), propensity.left_out[rows]
    covariates = chosen.select(chosen.roles["covariates"])
    model = layout(covariates.adding(p, PROPENSITY), linear)
    model.check_size()
    if not (stages.is_automatic("second") and covariates.columns):
        fit = stages.additive(stage, model, degree)
        return Arm(fit, fit)

    held = covariate_span(chosen, linear, propensity.first.covariate_index[rows])
    y = series_pilot(stage, chosen, held, p, propensity.unmoved[rows], stages).response
    own = chosen.select([]).adding(p, PROPENSITY).explaining(y, sample.response)
    selection = stages.additive(stage, layout(own, ()), degree)
    rest = chosen.y - selection.components[0].evaluate(p[:, None])
    covariates = covariates.explaining(rest, sample.response)
    if len(covariates.columns) > 1:
        # If m is not quite additive, its nearest additive function depends on who is in the
        # sample. Weighting by the inverse chance of being there gives the whole population's.
        parts, shares, _ = quantile_groups(sample, propensity.first.instrument_index, 10)
        chance = propensity.at(parts)[rows] @ shares
        covariates = covariates.reweighted(1 / np.maximum(chance if choice else 1 - chance, RAREST))
    return Arm(stages.additive(f"{stage} m", layout(covariates, linear), degree), selection)
