"""The MTE from a regression in each arm of the generalized Roy model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nplearn.core.arrays import Array
from nplearn.core.options import Degree
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import join
from nplearn.two_step.arms import Arm, fit_arm
from nplearn.two_step.margins import Margins
from nplearn.two_step.propensity import Participation
from nplearn.two_step.stages import Stages, Tuner


@dataclass(frozen=True, eq=False)
class Roy(Margins):
    """E[Y | W, P = p, D = d] = m_d(W) + k_d(p), so MTE = m₁ - m₀ + (p k₁)' + ((1 - p) k₀)'."""

    arms: list[Any]  # the untreated and the treated; in an expansion, their influences

    def effect_of(self, names: list[str], X: Array) -> Any:
        return self.arms[1].effect(names, X) - self.arms[0].effect(names, X)

    @cached_property
    def _mean_gap(self) -> Any:
        """The mean of m₁ - m₀ over everyone."""
        centred = self.sample.mean(self.effect_of(self.others.names, self.others.X))
        return self.arms[1].mean - self.arms[0].mean + centred

    def surface(self, points: Array) -> Any:
        (untreated, treated), v = self.arms, points[:, 0]
        gap = self._mean_gap + treated.k_at(points) - untreated.k_at(points)
        return gap + v * treated.k_slope(points) + (1 - v) * untreated.k_slope(points)


def roy(participation: Participation, degree: Degree, sample: Sample, stages: Stages) -> Roy:
    propensity = participation.generate(sample, stages)

    def fit_both(bandwidth: Any, stages: Stages) -> list[Arm]:
        linear = participation.linear
        return [fit_arm(sample, d, propensity, linear, bandwidth, degree, stages) for d in (0, 1)]

    def shared_bandwidth() -> Any:
        if not isinstance(given := stages.given["second"], str):
            return given
        # Both arms share, for each column, the more flexible of their two choices.
        arms = fit_both(given, Tuner(stages.given))
        freer = {name: max(arms, key=lambda arm: arm.edf[name]) for name in arms[0].edf}
        return join([arm.bandwidth.select([name]) for name, arm in freer.items()])

    arms = fit_both(stages.choose("shared bandwidth", shared_bandwidth), stages)
    return Roy(sample, propensity, arms[1].bandwidth, None, arms)
