"""Concurvity: how nearly one term of an additive model can be written with the others."""

from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.polynomial import legendre

from nplearn.additive.terms import Terms, read_terms
from nplearn.core.arrays import Array, Data, consecutive, mid_ranks
from nplearn.core.cautions import ConcurvityWarning, warn
from nplearn.core.columns import linear_terms
from nplearn.core.least_squares import collinear, orthonormalising
from nplearn.core.options import Keys, Missing, Pairs
from nplearn.core.sample import Sample

NEAR = 0.98  # the variance of a component is then fifty times what it would be alone
MAX_ROWS = 5_000  # enough to give an R² to two digits


def rank_basis(x: Array, degree: int) -> Array:
    """Legendre polynomials of degree 1 and up in the rank of x, of variance near one."""
    values = legendre.legvander(2 * mid_ranks(x) - 1, degree)[:, 1:]
    values *= np.sqrt(2 * np.arange(1, degree + 1) + 1)
    return values


def _thinned(sample: Sample) -> Array:
    """The covariates in a few thousand of the rows."""
    if len(sample) <= MAX_ROWS:
        return sample.X
    return sample.X.T.take(_some_rows(len(sample)), axis=1).T


@lru_cache(maxsize=1)
def _some_rows(n: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(n, MAX_ROWS, replace=False))


def measure(terms: Terms) -> dict[str, float]:
    """For each term, the largest R² of a function of it on functions of the others."""
    sample, X, smooth = terms.sample, _thinned(terms.sample), terms.smooth_columns
    degree = 4 if len(X) > 40 * len(sample.columns) else 2
    # Each basis has a row for each of its functions.
    bases = [
        np.vstack([f for j in own if j in smooth for f in (X[:, j], rank_basis(X[:, j], degree).T)])
        for own in terms.layout
    ]
    bases += [sample.columns[j].expand(X[:, j])[1].T for j in terms.linear]
    together = np.vstack(bases)
    together -= together.mean(axis=1, keepdims=True)
    gram = together @ together.T
    functions, sizes = consecutive(map(len, bases)), np.sqrt(gram.diagonal())
    own_parts = [orthonormalising(gram[own, own], sizes[own]) for own in functions]
    kept = consecutive(part.shape[1] for part in own_parts)
    T = np.zeros((len(gram), kept[-1].stop))
    for rows, columns, part in zip(functions, kept, own_parts, strict=True):
        T[rows, columns] = part
    # The inverse correlation matrix holds 1 / (1 - R²) for every block at once.
    inverse = np.linalg.inv(T.T @ gram @ T + 1e-10 * np.eye(T.shape[1]))
    inflation = np.array([np.linalg.eigvalsh(inverse[own, own]).max(initial=1) for own in kept])
    labels = terms.labels + [sample.names[j] for j in terms.linear]
    return dict(zip(labels, np.round(1 - 1 / inflation, 9) + 0.0, strict=True))


def _is_function(x: Array, z: Array) -> bool:
    """Whether z is a smooth or strictly monotone function of x, as far as the sample shows."""
    distinct, first, index = np.unique(x, return_index=True, return_inverse=True)
    f = z[first]
    if np.abs(z - f[index]).max() > 1e-6 * z.std():
        return False
    if len(distinct) < 8:
        return len(distinct) < len(x) / 3
    if len(x) >= 20 and ((np.diff(f) > 0).all() or (np.diff(f) < 0).all()):
        return True
    # Compare each value with the cubic through two neighbours on each side.
    u = np.lib.stride_tricks.sliding_window_view(distinct, 5)
    v = np.lib.stride_tricks.sliding_window_view(f, 5)
    offsets = (np.delete(u, 2, axis=1) - u[:, 2:3]) / np.ptp(u, axis=1, keepdims=True)
    powers = np.polynomial.polynomial.polyvander(offsets, 3)
    cubic = (np.linalg.pinv(powers) @ np.delete(v, 2, axis=1)[..., None])[:, 0, 0]
    moving = np.ptp(v, axis=1) > 0
    missed = np.abs(cubic - v[:, 2])[moving] / np.ptp(v, axis=1)[moving]
    return moving.sum() >= max(4, len(u) / 10) and np.quantile(missed, 0.7) < 1e-3


def refuse_absorbed(terms: Terms) -> None:
    """Raise if the fixed effects leave nothing of a column, or of some combination of them."""
    sample = terms.sample
    if not sample.effects:
        return
    # A category with curves may be absorbed, as its curves then differ only in shape.
    shapes_only = {own[-1] for a, own in enumerate(terms.layout) if terms.lacks_levels(a)}
    part = sample.without(sorted(shapes_only))
    labels, Z = linear_terms(part.columns, part.X)
    Z = sample.within((Z - Z.mean(axis=0)) / Z.std(axis=0))
    lost = [label for label, left in zip(labels, Z.std(axis=0), strict=True) if left < 1e-6]
    if lost or (involved := collinear(labels, Z.T @ Z)):
        raise ValueError(
            f"the fixed effects of {sample.effects.names} absorb "
            + (f"{lost}" if lost else f"a combination of {involved}")
            + ". They can reproduce it exactly, so its effect cannot be told from theirs. Drop "
            + ("it" if lost else "one of those columns")
        )


def _middle(values: Array) -> Array:
    """The middle value of each column. On a few rows ``np.median`` takes ten times as long."""
    return np.sort(values, axis=0)[len(values) // 2]


def refuse_exact(terms: Terms) -> None:
    """Raise if the terms cannot be told apart at all."""
    refuse_absorbed(terms)
    sample, X = terms.sample, _thinned(terms.sample)
    few, smooth = X[:200], terms.smooth_columns
    apart = _middle(np.abs(few - _middle(few)))
    # In a function of x, neighbours in x are far closer than strangers.
    near = _middle(np.abs(np.diff(few[np.argsort(few[:, smooth], axis=0)], axis=0)))
    for k, b in np.argwhere((near <= 0.6 * apart) | (len(few) <= 50)):
        if b != (a := smooth[k]) and np.ptp(X[:, b]) and _is_function(X[:, a], X[:, b]):
            raise ValueError(
                f"column {sample.names[b]!r} is a function of {sample.names[a]!r} (exact "
                "concurvity), so their effects cannot be told apart. Drop one; a smooth term "
                "covers every function of its column"
            )
    for rows in (X, sample.X):  # a rare dummy can vanish from the thinned rows
        labels, Z = linear_terms(sample.columns, rows)
        Z -= Z.mean(axis=0)
        if not (involved := collinear(labels, Z.T @ Z)):
            return
    raise ValueError(f"the columns {involved} are collinear (exact concurvity): drop one")


def checked_concurvity(terms: Terms) -> dict[str, float]:
    """The measure, after refusing exact concurvity and warning if it is near."""
    if len(terms.sample.columns) > 1 or terms.sample.effects:
        refuse_exact(terms)
    worst = measure(terms)
    near = [label for label, share in worst.items() if share > NEAR]
    if set(near) & set(terms.labels):
        warn(
            f"the terms {near} are nearly functions of the others "
            f"(concurvity up to {max(worst.values()):.3f}). Their sum is estimated well, "
            "but each one alone is not",
            ConcurvityWarning,
        )
    return worst


def concurvity(
    X: Data, *, linear: Keys = (), pairs: Pairs = (), missing: Missing = "raise"
) -> pd.Series:
    """How nearly each term can be written with the others, from 0 (not at all) to 1.

    It is the largest R² from regressing a function of one term on functions of all the
    others. The functions are spanned by each column and a quartic in its rank (a quadratic
    in a small sample), on at most 5,000 rows. Fits warn above 0.98.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-1, 1, 500)
    >>> X = {"x": x, "square": x**2 + 0.1 * rng.normal(size=500)}
    >>> npl.concurvity(X).round(1).to_dict()  # though the correlation is near 0
    {'x': 0.9, 'square': 0.9}
    """
    terms = read_terms(X, None, linear, pairs, missing=missing)
    return pd.Series(measure(terms), name="concurvity")
