"""Tests of an additive model against what it leaves out.

Each fits the null model, and asks whether its residuals still correlate with a few
smooth functions that the null forbids. The wild bootstrap gives the p-value.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any, Literal

import numpy as np
from scipy import special

from nplearn.additive.concurvity import checked_concurvity, rank_basis
from nplearn.additive.correction import Correction
from nplearn.additive.smooth_equations import smooth_equations
from nplearn.additive.solution import solve
from nplearn.additive.terms import Terms, read_terms
from nplearn.core.arrays import Array, Data, Seed, chunks
from nplearn.core.cautions import check_count, check_option
from nplearn.core.clocks import clocks
from nplearn.core.estimate import HypothesisTest
from nplearn.core.noise import Noise
from nplearn.core.options import AutoBandwidths, Keys, Missing, Pairs
from nplearn.core.resampling import Resampler, resample

MAX_FEATURE_ENTRIES = 100_000_000  # rows times features; each needs a pass over the data
FEATURE_BLOCK = 4_000_000  # entries formed at once, which bounds the memory
MOST_UNITS = 5_000  # the bootstrap of a sum of so many units is already normal

Features = Iterable[tuple[Array, Array]]  # a few columns at a time, with the emphasis of each

Null = Literal["zero", "linear"]


@dataclass(frozen=True, eq=False)
class Statistic:
    """T = Σ_k a_k (Σ_i F_ik e_i)², for each unit's scores F e and signs on the units."""

    scores: Array  # (units, k)

    def __call__(self, signs: Array) -> float:
        return float(np.sum((signs @ self.scores) ** 2))


def _pooled(scores: Array) -> Array:
    """The scores of at most ``MOST_UNITS`` pools of units, with the same variances.

    Pools of independent units are independent too, and there is no need to keep more.
    """
    if len(scores) <= MOST_UNITS:
        return scores
    padded = np.pad(scores, ((0, -len(scores) % MOST_UNITS), (0, 0)))
    pools = padded.reshape(-1, MOST_UNITS, scores.shape[1]).sum(axis=0)
    return pools * np.linalg.norm(scores, axis=0) / np.linalg.norm(pools, axis=0)


def left_out(
    terms: Terms, features: Features, bandwidth: Any = "auto", noise: Noise | None = None
) -> tuple[float, Array]:
    """The statistic, and each independent unit's scores for the bootstrap."""
    sample, solution = terms.sample, solve(smooth_equations(terms, bandwidth))
    noise = noise or solution.noise
    if sample.groups is not None:
        # Plain residuals make the test reject too often with unequal clusters, and the
        # jackknife's too seldom. Halfway between is about the CR2 adjustment.
        noise = replace(noise, errors=(noise.errors + solution.residuals) / 2)
    # Smoothing bias would pass for an effect, so the null model is the bias-corrected fit.
    corrected = Correction(solution)
    ratios, all_scores, emphases = [], [], []
    for block, emphasis in features:
        # Refitting is linear, so F'(I - H) does it for every draw at once.
        F = sample.within(block).T
        F = F - corrected.on_the_rows(corrected.after_fitting(F * sample.weights))
        scores = noise.scores(F.T)
        size = np.linalg.norm(scores, axis=0)
        # A feature that the null model absorbs tests nothing.
        useful = (F.std(axis=1) > 1e-3 * block.std(axis=0)) & (size > 0)
        ratios.append((F @ (sample.weights * corrected.data.response))[useful] / size[useful])
        all_scores.append(_pooled(scores[:, useful] / size[useful]))
        emphases.append(emphasis[useful])
    if not (shares := np.concatenate(emphases)).size:
        raise ValueError(
            "nothing is left to test: the null model already fits all that the data can show"
        )
    shares /= shares.sum()
    return float(shares @ np.concatenate(ratios) ** 2), np.hstack(all_scores) * np.sqrt(shares)


def quick_pvalue(terms: Terms, features: Features) -> float:
    """A p-value with no bootstrap, from the scaled χ² with the statistic's two moments."""
    statistic, scores = left_out(terms, features)
    covariance = scores.T @ scores
    mean, scale = np.trace(covariance), (covariance**2).sum() / np.trace(covariance)
    return float(special.chdtrc(mean / scale, statistic / scale))


def wild_test(
    null: str,
    terms: Terms,
    features: Features,
    bandwidth: Any,
    draws: int,
    rng: Seed,
    n_jobs: int | None,
    noise: Noise | None = None,
) -> HypothesisTest:
    """Test whether ``features`` explain what the terms leave, by default against its own noise."""
    check_count("draws", draws, 19)
    statistic, scores = left_out(terms, features, bandwidth, noise)
    values = np.array(
        resample(Statistic(scores), Resampler(len(scores), wild=True), draws, rng, n_jobs)
    )
    return HypothesisTest(
        null, statistic, float((1 + (values >= statistic).sum()) / (1 + draws)), values
    )


def interactions(terms: Terms, among: list[tuple[int, ...]]) -> Features:
    """Products of low-order functions of the columns in each set, and their emphasis."""
    sample = terms.sample
    bases = {
        j: rank_basis(sample.X[:, j], 3 if j in terms.smooth_columns else 1)
        for j in {j for s in among for j in s}
    }
    for j in bases:
        if len(sample.columns[j].levels) > 2:
            bases[j] = sample.columns[j].expand(sample.X[:, j])[1]
        bases[j] = bases[j] - sample.mean(bases[j])
    sizes = [bases[s[0]].shape[1] * bases[s[1]].shape[1] if len(s) == 2 else 1 for s in among]
    if len(sample) * sum(sizes) > MAX_FEATURE_ENTRIES:
        raise ValueError(
            f"this test needs {len(sample):,} by {sum(sizes):,} numbers, and the limit is "
            f"{MAX_FEATURE_ENTRIES:,}. Name fewer pairs in between=, or test on a subsample"
        )
    decay = {
        j: 0.5 ** np.arange(3) if j in terms.smooth_columns else np.full(B.shape[1], 1 / B.shape[1])
        for j, B in bases.items()
    }
    # Each feature is a product of some bases' columns, and is formed only when its turn comes.
    recipes: list[tuple[list[Array], float]] = []
    for columns in among:
        if len(columns) == 3:
            recipes.append(([bases[j][:, 0] for j in columns], 0.3))
            continue
        for (first, p), (second, q) in product(
            *(zip(bases[j].T, decay[j], strict=True) for j in columns)
        ):
            recipes.append(([first, second], p * q))

    def block(part: slice) -> tuple[Array, Array]:
        factors, emphasis = zip(*recipes[part], strict=True)
        return np.transpose([np.prod(f, axis=0) for f in factors]), np.array(emphasis)

    return map(block, chunks(len(recipes), max(FEATURE_BLOCK // len(sample), 1)))


def additivity_test(
    X: Data,
    y: Data,
    *,
    between: Pairs | None = None,
    bandwidth: AutoBandwidths = "auto",
    linear: Keys = (),
    pairs: Pairs = (),
    draws: int = 999,
    rng: Seed = 0,
    n_jobs: int | None = None,
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> HypothesisTest:
    """Test that the regression is additive, with a wild bootstrap.

    The statistic is a weighted mean of squared t-ratios, each for the covariance of the
    smooth backfitting residuals with one interaction. The interactions are products of
    Legendre polynomials, up to cubics, in the ranks of two covariates, with each extra
    degree counting half; and, for up to six smooth covariates, products of three ranks.

    Parameters
    ----------
    between : list of pairs of names or positions, optional
        The interactions to look for; by default all that involve a smooth column.
    draws, rng, n_jobs
        As in :func:`bootstrap`. With ``groups``, a cluster shares one sign.
    X, y, bandwidth, linear, pairs, weights, groups, missing
        The null model, as in :func:`smooth_backfitting`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-1, 1, size=(300, 2))
    >>> y = X[:, 0] * X[:, 1] + 0.5 * rng.normal(size=300)
    >>> npl.additivity_test(X, y, rng=0).pvalue
    0.001
    """
    terms = read_terms(X, y, linear, pairs, weights=weights, groups=groups, missing=missing)
    checked_concurvity(terms)
    among: list[tuple[int, ...]]
    if between is None:
        every = combinations(range(len(terms.sample.columns)), 2)
        among = [
            s
            for s in every
            if set(s) & set(terms.smooth_columns or s) and set(s) not in map(set, terms.layout)
        ]
        among += combinations(terms.smooth_columns, 3) if len(terms.smooth_columns) <= 6 else []
    else:
        among = [tuple(terms.sample.positions(pair)) for pair in between]
    if not among or (between is not None and any(len(set(s)) != 2 for s in among)):
        raise ValueError(
            "additivity concerns two columns in different terms; "
            "between is a list such as [('x', 'z')]"
        )
    return wild_test(
        "the regression is additive",
        terms,
        interactions(terms, among),
        bandwidth,
        draws,
        rng,
        n_jobs,
    )


def component_is(
    terms: Terms, j: int, null: Null, bandwidth: Any, draws: int, rng: Seed, n_jobs: int | None
) -> HypothesisTest:
    """``component_test`` on checked data."""
    sample = terms.sample
    if (j,) not in terms.layout:
        raise ValueError(
            f"{sample.names[j]!r} is not a smooth term of its own; "
            "for a linear term see its coefficient's interval"
        )
    layout = [term for term in terms.layout if term != (j,)]
    if null == "linear":
        smaller = Terms(sample, tuple(layout))
    else:
        rest = sample.select([k for k in range(len(sample.columns)) if k != j])
        smaller = Terms(rest, tuple(tuple(k - (k > j) for k in term) for term in layout))
    x = sample.X[:, j]
    features = np.column_stack([(x - x.mean()) / x.std(), rank_basis(x, 6)[:, 1:]])
    first = int(null == "linear")
    description = f"the effect of {sample.names[j]} is {null}"
    # Serial correlation can be told from a trend in time only by a model that has that trend.
    timed = j in [clock.column for clock in clocks(sample)]
    noise = solve(smooth_equations(terms, bandwidth)).noise if timed else None
    return wild_test(
        description,
        smaller,
        [(features[:, first:], 0.6 ** np.arange(6 - first))],
        bandwidth,
        draws,
        rng,
        n_jobs,
        None if noise is None or noise.is_independent else noise,
    )


def component_test(
    X: Data,
    y: Data,
    column: str | int,
    *,
    null: Null = "zero",
    bandwidth: AutoBandwidths = "auto",
    linear: Keys = (),
    pairs: Pairs = (),
    draws: int = 999,
    rng: Seed = 0,
    n_jobs: int | None = None,
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> HypothesisTest:
    """Test that one component of an additive model is ``"zero"``, or ``"linear"``.

    It works as :func:`additivity_test` does, and takes the same keywords. The residuals of
    the null model are compared with the column itself and with Legendre polynomials of
    degree 2 to 6 in its rank, each degree counting 0.6 times the last. A ``bandwidth`` is
    given as for the full model, so ``fit.bandwidth`` will do.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-1, 1, size=(300, 2))
    >>> y = X[:, 0] ** 2 + X[:, 1] + 0.5 * rng.normal(size=300)
    >>> npl.component_test(X, y, 0, null="linear").pvalue
    0.001
    """
    check_option("null", null, Null)
    terms = read_terms(X, y, linear, pairs, weights=weights, groups=groups, missing=missing)
    checked_concurvity(terms)
    if not isinstance(bandwidth, str):
        bandwidth = terms.read_bandwidth(bandwidth)  # by name, as the null model lacks a column
    (j,) = terms.sample.positions([column])
    return component_is(terms, j, null, bandwidth, draws, rng, n_jobs)
