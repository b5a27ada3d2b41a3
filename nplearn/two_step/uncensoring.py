"""Censored regression: Y is μ(X) - U held between two limits, with U independent of X and EU = 0.

Let r(x) = E[Y | X = x] and let q(r) be the share of rows at r that are uncensored. Then
dr/dμ = q, so μ(x) = a - ∫ from r(x) to a of ds / q(s), for any a at which q is one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.integrate import cumulative_trapezoid

from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array
from nplearn.core.cautions import check_option
from nplearn.core.options import FirstStageKind
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.defaults import few_columns, interacts, terms_of
from nplearn.two_step.latent_index import Link, fit_latent_index, latent_step
from nplearn.two_step.limits import Limits
from nplearn.two_step.stages import Regression, Stages, Tuner

MOSTLY_CENSORED = 0.1  # where q is below this, the data say little about μ


@dataclass(frozen=True, eq=False)
class Uncensored:
    """The two regressions r and q, and the integral that undoes the censoring.

    The mean r is measured from the lower limit, if there is one.
    """

    sample: Sample
    limits: Limits
    first: Regression
    link: Link | None  # from an additive index to r
    generated: Array
    second: LocalFit
    anchor_rank: float  # the quantile of r at which the fewest rows are censored

    @property
    def bandwidth(self) -> Bandwidth:
        return self.second.bandwidth

    def index(self, X: Array) -> Array:
        """The first regression, which is r itself if there is no link."""
        return (self.first.curve if isinstance(self.first, LocalFit) else self.first).evaluate(X)

    def r(self, X: Array) -> Array:
        return self.link.mean(self.index(X)) if self.link else self.index(X)

    def q(self, r: Array) -> Array:
        return np.clip(self.second.curve.evaluate(r), 0, 1)

    @property
    def is_index(self) -> bool:
        """Whether μ is read off the index. A numeric bandwidth asks for the integral instead."""
        return bool(self.link) and self.second.smoother.plan.safeguards

    @cached_property
    def anchor(self) -> float:
        return float(np.quantile(self.generated, self.anchor_rank))

    def path(self, r: Array) -> tuple[Array, Array]:
        """Points s at which to integrate from the anchor to each r, and 1 / q(s) there."""
        s = np.union1d(
            np.quantile(self.generated, np.linspace(0, 1, 200)), np.linspace(r.min(), r.max(), 200)
        )
        s = np.union1d(s, self.anchor)
        return s, 1 / np.maximum(self.q(s[:, None]), MOSTLY_CENSORED / 2)

    def latent(self, X: Array) -> Array:
        if self.link and self.is_index:
            # The index is already μ but for its level, which equals r at the anchor.
            at_anchor = np.quantile(self.first.fitted, self.anchor_rank)
            rise = self.link.stretch * (self.index(X) - at_anchor)
            return self.limits.origin + self.anchor + rise
        s, inverse = self.path(r := self.r(X))
        # Writing 1/q as 1 + (1/q - 1) leaves only the censored range to integrate.
        excess = cumulative_trapezoid(inverse - 1, s, initial=0)
        return self.limits.origin + r + np.interp(r, s, excess) - np.interp(self.anchor, s, excess)

    def level(self, typical: Array) -> float:
        return float(self.latent(typical[None])[0])

    def change(self, x: Array, j: int, typical: Array) -> Array:
        """μ with column j at x, less μ at the typical row."""
        values = self.latent(np.vstack([varying(typical, j, x[:, 0]), typical]))
        return values[:-1] - values[-1]

    def contrast(self, j: int, code: int, typical: Array) -> float:
        """μ with the discrete column j at one of its levels, less μ at its first."""
        return float(np.diff(self.latent(varying(typical, j, np.array([0, code]))))[0])

    def shows(self, X: Array) -> Array:
        """Whether enough is uncensored at each row for the data to show μ there."""
        return self.q(self.r(X)[:, None]) >= MOSTLY_CENSORED

    def is_seen(self, x: Array, j: int, typical: Array) -> Array:
        """Whether enough rows with column j at x are uncensored to show its effect there."""
        X = varying(typical, j, x)
        if not (self.link and self.is_index):
            return self.shows(X)
        # Under additivity any rows will do, whatever their other columns.
        own = self.index(varying(typical, j, self.first.sample.X[:, j]))
        others = np.quantile(self.first.fitted - own, np.linspace(0.02, 0.98, 9))
        return self.link.share(self.index(X)[:, None] + others).max(axis=1) >= MOSTLY_CENSORED


def varying(typical: Array, j: int, x: Array) -> Array:
    X = np.tile(typical, (len(x), 1))
    X[:, j] = x
    return X


def _first_terms(
    limits: Limits, how: FirstStageKind, linear: tuple[str, ...], sample: Sample
) -> Terms:
    shifted = sample.explaining(sample.y - limits.origin, sample.response)
    return Terms(shifted) if how == "linear" else terms_of(shifted, linear)


def settle_first_stage(how: FirstStageKind, terms: Terms, limits: Limits) -> FirstStageKind:
    """Resolve "auto". Censoring makes columns interact in the mean, so we test μ itself."""
    check_option("first_stage", how, FirstStageKind)
    if how != "auto" or not few_columns(terms):
        return "additive" if how == "auto" else how
    fit, link = fit_latent_index(terms, limits, Tuner({}))
    return "kernel" if interacts(latent_step(terms, link, fit.fitted).terms) else "additive"


def solve(
    limits: Limits, how: FirstStageKind, linear: tuple[str, ...], sample: Sample, stages: Stages
) -> Uncensored:
    terms, uncensored = _first_terms(limits, how, linear, sample), limits.inside(sample.y)
    by_hand = not stages.is_automatic("first", "second")
    if how == "kernel" or (how == "additive" and len(sample.columns) == 1 and by_hand):
        first, link = stages.first_stage("first", terms, how), None
        r = first.fitted
    else:
        first, link = fit_latent_index(terms, limits.shifted(), stages)
        r = link.mean(first.fitted)
    seen = sample.select([]).adding(r, limits.label).explaining(uncensored, "share uncensored")
    second = stages.local("second", seen, stages.given["second"], 1 + stages.is_automatic("second"))

    def least_censored() -> float:
        # The anchor needs data on both sides of it, so it stays within the central 90%.
        ranks = np.linspace(0.05, 0.95, 19)
        ranks = (
            ranks[-1:] if limits.high == np.inf else ranks[:1] if limits.low == -np.inf else ranks
        )
        q = second.curve.evaluate(np.quantile(r, ranks)[:, None])
        return float(np.median(ranks[q >= min(q.max(), 1) - 0.01]))

    anchor_rank = stages.choose("anchor", least_censored)
    return Uncensored(sample, limits, first, link, r, second, anchor_rank)
