"""The first-order error of a censored regression, from which its bands come.

In μ = r + ∫ (1/q - 1), an error δr counts 1/q times, and an error δq(s) counts -1/q(s)² times at
each s on the way from the anchor.
"""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import make_interp_spline

from nplearn.additive.influence import AdditiveInfluence
from nplearn.core.arrays import Array
from nplearn.core.influence import Influence
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.first_stage import influence_of_sums
from nplearn.two_step.latent_index_expansion import LatentIndexExpansion
from nplearn.two_step.uncensoring import Uncensored, varying
from nplearn.two_step.units import RowErrors

NEAR = 0.025  # the rows whose rank in r is this close to the anchor's stand for it


class UncensoredExpansion:
    """Each method gives the influence of the method of ``Uncensored`` that has its name."""

    def __init__(self, model: Uncensored, per_row: RowErrors) -> None:
        self.model, first, self.linked = model, model.first, None
        if isinstance(first, LocalFit):
            self.sums = first.influence_of_sums(first.noise.errors * per_row)
            self.rows = first.influence(self.sums)
        else:
            if model.link:
                self.linked = LatentIndexExpansion(model.sample, first, model.link, per_row)
                self.additive = self.linked.index
            else:
                errors = first.solution.noise.errors * per_row
                self.additive = AdditiveInfluence(first.solution, errors)
            self.rows = self.additive.fitted()
        self.generated = self._to_r(first.fitted, self.rows)
        self.second = influence_of_sums(model.second, per_row, self.generated)
        ranks = model.anchor_rank + np.array([-NEAR, NEAR])
        low, high = np.quantile(model.generated, ranks.clip(0, 1), method="nearest")
        near = (low <= model.generated) & (model.generated <= high)
        self.at_anchor = near / near.sum()

    def _to_r(self, index: Array, error: Influence) -> Influence:
        return self.linked.mean(index, error) if self.linked else error

    def index(self, X: Array) -> Influence:
        if isinstance(first := self.model.first, LocalFit):
            return first.influence(self.sums, X)
        return self.additive.mean() + self.additive.effect(first.sample.names, X)

    def q(self, r: Array) -> Influence:
        return self.model.second.influence(self.second, r)

    def latent(self, X: Array) -> Influence:
        model, anchor = self.model, self.at_anchor @ self.generated
        if model.is_index:
            return anchor + self.index(X) - self.at_anchor @ self.rows
        s, inverse = model.path(r := model.r(X))
        integrals = cumulative_trapezoid(np.diag(inverse**2), s, axis=0, initial=0)
        up_to = make_interp_spline(s, integrals, k=1)
        return (
            np.interp(r, s, inverse) * self._to_r(model.index(X), self.index(X))
            - (np.interp(model.anchor, s, inverse) - 1) * anchor
            - (up_to(r) - up_to(model.anchor)) @ self.q(s[:, None])
        )

    def level(self, typical: Array) -> Influence:
        return self.latent(typical[None])

    def change(self, x: Array, j: int, typical: Array) -> Influence:
        values = self.latent(np.vstack([varying(typical, j, x[:, 0]), typical]))
        return values[:-1] - values[-1:]

    def contrast(self, j: int, code: int, typical: Array) -> Influence:
        return np.array([-1.0, 1.0]) @ self.latent(varying(typical, j, np.array([0, code])))
