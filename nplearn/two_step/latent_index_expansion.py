"""The first-order error of the Buckley-James fit: of its index η, and of the errors' law F.

Each depends on the other. We let F's error tilt its probabilities by 1 + a'b(e), for a few splines
b. A tilde marks an imputed value, so that the fit's scores are ẽ. To first order,

    δη = S[(ẽ + Cov(e, b | row) a - κ) / I]    and    Var(b̃) a = mean(b̃ - b̃' δη).

Here S is smooth backfitting with weights I, and I and b̃' are the derivatives of ẽ and b̃ in the
row's residual. The constant κ keeps the mean of I δη at zero, since a shift of η is one of F.
"""

from dataclasses import replace

import numpy as np

from nplearn.additive.fit import AdditiveFit
from nplearn.additive.influence import AdditiveInfluence
from nplearn.additive.smooth_equations import solve_smoothly
from nplearn.core.arrays import Array
from nplearn.core.influence import Influence
from nplearn.core.sample import Sample
from nplearn.core.splines import Splines
from nplearn.two_step.latent_index import Link
from nplearn.two_step.units import RowErrors

TILTS = 5  # more splines than this leave the standard errors as they are
# Far below the floor of the fit's own steps. That one would credit the rows that are sure to be
# censored with information, and make the band too narrow among them.
LEAST_INFORMATION = 0.001


class LatentIndexExpansion:
    """``index`` gives the influence of η, which is the fit's index times the link's stretch."""

    def __init__(self, sample: Sample, fit: AdditiveFit, link: Link, per_row: RowErrors) -> None:
        seen, n = link.errors[~(link.below | link.above)], len(sample)
        splines = Splines.suiting(seen, TILTS)

        def tilts(e: Array) -> Array:
            return splines(e).T

        # F is a step function, so its derivatives are taken over a bandwidth.
        step = seen.std() * len(seen) ** -0.2
        slopes = (link.imputed(tilts, step) - link.imputed(tilts, -step)) / (2 * step)
        # The first spline is the error itself, standardised.
        information = np.maximum(slopes[0] * splines.unit, LEAST_INFORMATION)
        y = link.stretch * fit.fitted + link.scores / information
        working = sample.working(y, fit.sample.response, information)
        solution = solve_smoothly(fit.solution.terms.on(working), fit.bandwidth)

        imputed = link.imputed(tilts)
        products = link.imputed(lambda e: e * tilts(e))
        covariances = products - imputed * link.imputed(np.asarray)
        imputed -= sample.mean(imputed.T)[:, None]
        # How (a, κ) move the working response, and how δη enters the equations for (a, κ).
        moves = (np.vstack([covariances, -np.ones(n)]) / information).T
        enters = np.vstack([slopes, information]) * sample.weights / n
        means = np.vstack([imputed, np.zeros(n)]) * sample.weights / n

        def through_the_index(response: Influence) -> Influence:
            return enters @ AdditiveInfluence(solution, response).fitted()

        unknowns = Influence(len(enters), per_row.errors)
        matrix = through_the_index(moves @ unknowns).weights()
        matrix[:, :-1] += means @ imputed.T
        errors = solution.noise.errors * per_row
        solved = np.linalg.pinv(matrix) @ (means @ per_row - through_the_index(errors))
        self.index = AdditiveInfluence(solution, errors + moves @ solved)
        self.link, self.a, self._tilts = link, solved[:-1], tilts(link.errors)

    def mean(self, index: Array, error: Influence) -> Influence:
        """The influence of ``link.mean`` at some values of the index, given that of η there."""
        link, at = self.link, np.linspace(index.min(), index.max(), 200)
        # The mean is linear in the probabilities, so these differences are exact.
        tilted = (link.masses * (1 + b - link.masses @ b) for b in self._tilts)
        changes = (replace(link, masses=masses).mean(at) - link.mean(at) for masses in tilted)
        slopes = np.array([np.interp(index, at, change) for change in changes]).T
        return link.share(index) * error + slopes @ self.a
