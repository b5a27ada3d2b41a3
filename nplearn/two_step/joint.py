"""Averaging over the covariates, which leaves a structural function or an MTE as a curve.

Both are a surface in x and perhaps one joint covariate, plus a shift for each other covariate.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nplearn.core.arrays import Array, totalling
from nplearn.core.groups import at_levels
from nplearn.core.influence import Influence, Linear
from nplearn.core.sample import Sample
from nplearn.two_step.surface import quantile_groups
from nplearn.two_step.units import sampling_error

GROUPS = 10  # a smooth surface is averaged well enough over the means of this many


@dataclass(frozen=True, eq=False)
class JointValues:
    """The values z that stand for the joint covariate, their shares, and each row's own."""

    sample: Sample
    z: Array  # (K, 1), or (1, 0) if there is no such covariate
    shares: Array
    group: Array

    @classmethod
    def of(cls, sample: Sample, name: str | None, chosen: dict[str, float]) -> "JointValues":
        """A value that is in ``chosen`` stands alone; otherwise they follow the sample."""
        if name is None or name in chosen:
            z = np.array([[] if name is None else [chosen[name]]])
            return cls(sample, z, np.ones(1), np.zeros(len(sample), dtype=int))
        j = sample.names.index(name)
        levels = sample.columns[j].levels
        z, shares, group = quantile_groups(
            sample, sample.X[:, j], len(sample) if levels else GROUPS
        )
        return cls(sample, (z.round() if levels else z)[:, None], shares, group)

    def points(self, x: Array) -> Array:
        """Each x with each z, the z varying fastest."""
        return np.column_stack([np.repeat(x, len(self.z)), np.tile(self.z, (len(x), 1))])

    def average(self, values: Linear) -> Linear:
        """From values at those points to their mean at each x."""
        each_x = sparse.eye_array(values.size // len(self.z))
        return sparse.kron(each_x, self.shares[None], "csr") @ values

    def sampling_error(self, values: Array, per_row: Influence) -> Influence:
        """The error of that mean that comes from using the sample's shares for the true ones."""
        n, table = len(self.sample), values.reshape(-1, len(self.z))
        members = totalling(self.group, self.sample.weights / n)
        return (table - (table @ self.shares)[:, None]) @ (members @ per_row)


def other_covariates(sample: Sample, joint: str | None) -> Sample:
    """Those that only shift the surface."""
    return sample.select([j for j in sample.roles["covariates"] if sample.names[j] != joint])


class AveragedModel:
    """A model whose curve is its surface and its shifts, averaged over the covariates."""

    sample: Sample
    joint: Any  # the joint covariate's name, or None

    @property
    def others(self) -> Sample:
        return other_covariates(self.sample, self.joint)

    def surface(self, points: Array) -> Any:
        """At rows of x and any joint covariate, with the other covariates averaged out."""
        raise NotImplementedError

    def effect_of(self, names: list[str], X: Array) -> Any:
        """The terms of the named covariates at X, up to a constant."""
        raise NotImplementedError

    def shift(self, names: list[str], X: Array) -> Any:
        """What these values of the named covariates add to the average."""
        everyone = self.sample.X[:, self.sample.positions(names)]
        return self.effect_of(names, X) - self.sample.mean(self.effect_of(names, everyone))

    def contrast(self, code: int) -> Any:
        """The surface at one level of a joint category less that at the first, averaged over x."""
        x, shares, _ = quantile_groups(self.sample, self.sample.X[:, 0], 2 * GROUPS)
        return np.r_[-shares, shares] @ self.surface(at_levels(x, [0, code]))

    def averaged(self, x: Array, values: dict[str, float]) -> Any:
        """The curve with some covariates at ``values``, and the rest averaged."""
        joint = JointValues.of(self.sample, self.joint, values)
        curve = joint.average(self.surface(joint.points(x)))
        names = [name for name in values if name != self.joint]
        return curve + self.shift(names, np.array([[values[n] for n in names]])) if names else curve


class AveragedExpansion(AveragedModel):
    """The same steps on influences, plus the error of averaging over a sample."""

    def __init__(self, model: Any, per_row: Influence) -> None:
        self.model, self.per_row = model, per_row
        self.sample, self.joint = model.sample, model.joint

    def sampling_of(self, names: list[str]) -> Influence:
        """The error in the sample's mean of the named covariates' terms."""
        everyone = self.sample.X[:, self.sample.positions(names)]
        return sampling_error(self.sample, self.model.effect_of(names, everyone), self.per_row)

    def shift(self, names: list[str], X: Array) -> Influence:
        return super().shift(names, X) - self.sampling_of(names)

    def averaged(self, x: Array, values: dict[str, float]) -> Influence:
        joint, curve = JointValues.of(self.sample, self.joint, values), super().averaged(x, values)
        if len(joint.z) == 1:
            return curve
        return curve + joint.sampling_error(self.model.surface(joint.points(x)), self.per_row)
