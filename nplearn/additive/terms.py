"""What an additive model holds: which columns are smooth, alone or in pairs, and which linear.

A pair with a category is a curve for each of its levels. The equations have one block for each
smooth term, and one for the linear terms. Any fixed effects come with the sample. A link function
changes none of this: ``scoring.py`` fits the same terms to a working response.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nplearn.core.arrays import BLOCK_ENTRIES, Array, Data, chunks, product
from nplearn.core.columns import linear_terms
from nplearn.core.least_squares import collinear
from nplearn.core.sample import Sample, read_sample
from nplearn.smoothing.bandwidth import Bandwidth, join, read_bandwidth
from nplearn.smoothing.fast.ruler import Ruler
from nplearn.smoothing.scales import ORIGINAL
from nplearn.smoothing.support import read_support

MAX_SMOOTH_TERMS = 50  # there is a two-way table for every pair of them
MAX_GROUPS = 20  # each has a curve of its own, and its own share of the bins
FEWEST_VALUES = 4  # of the column in each group, as a quadratic through three would fit exactly


@dataclass(frozen=True, eq=False)
class SmoothTerm:
    """One unknown function, of one column or of a pair."""

    positions: tuple[int, ...]  # of its columns among all those of the model
    sample: Sample  # with these columns only

    @property
    def label(self) -> str:
        return (" by " if self.is_by_level else ", ").join(self.sample.names)

    @property
    def is_by_level(self) -> bool:
        return bool(self.sample.columns[-1].levels)

    def own_bandwidth(self, bandwidth: Bandwidth) -> Bandwidth:
        """Those of its columns. A category's is zero, which keeps its levels apart."""
        if not self.is_by_level:
            return bandwidth.select(self.sample.names)
        own = bandwidth.select(self.sample.names[:1])
        category = Bandwidth(np.zeros(1), (self.sample.names[1],), (ORIGINAL,), own.degrees)
        return join([own, category])

    def arguments(self, X: Array) -> Array:
        """Its own columns of a matrix that has them all."""
        return X[:, list(self.positions)]


def _check_levels(pair: Sample) -> None:
    """Refuse a category whose levels cannot each have a curve."""
    (x, level), (name, category) = pair.X.T, pair.names
    if (count := len(pair.columns[1].levels)) > MAX_GROUPS:
        raise ValueError(
            f"{category!r} has {count} levels, and the limit for a curve at each is {MAX_GROUPS}. "
            "Merge some levels, or enter it as a category that only shifts the curve"
        )
    for code, label in enumerate(pair.columns[1].labels):
        own = x[level == code]
        if len(own) < 10 or len(pd.unique(own)) < FEWEST_VALUES:
            raise ValueError(
                f"{category} = {label} has {len(own)} rows, with {len(pd.unique(own))} values of "
                f"{name!r}. A curve of its own needs 10 rows and {FEWEST_VALUES} values"
            )


@dataclass
class _Kept:
    """What depends on the covariates alone. Each part is made when it is first needed."""

    rulers: dict[int, Ruler] = field(default_factory=dict)  # by smooth term
    design: tuple[list[str], Array] | None = None


@dataclass(frozen=True, eq=False)
class Terms:
    """A sample and its smooth terms. Every column that is in none of them is linear."""

    sample: Sample
    layout: tuple[tuple[int, ...], ...] = ()  # the positions of each smooth term's columns
    _kept: _Kept = field(default_factory=_Kept)  # shared with the terms that ``on`` gives

    @classmethod
    def of(cls, sample: Sample, linear: Any = (), pairs: Any = ()) -> "Terms":
        """Every continuous column is smooth unless it is named in ``linear``."""
        straight = set(sample.positions(linear))
        categories = {j for j, column in enumerate(sample.columns) if column.levels}
        partners: dict[int, tuple[int, ...]] = {}
        for pair in pairs:
            both = [] if isinstance(pair, str | int) else sample.positions(pair)
            both.sort(key=categories.__contains__)  # a category comes second
            curved = set(both) - categories
            if len(set(both)) != 2 or not curved or curved & (straight | set(partners)):
                raise ValueError(
                    "pairs must be a list such as [('x', 'z')]. Each pair is two continuous "
                    "columns, or one and a category, and a continuous column can be in no other "
                    f"term; got {pairs!r}"
                )
            partners |= dict.fromkeys(curved, tuple(both))
            if both[1] in categories:
                _check_levels(sample.select(both))
        smooth = [j for j in range(len(sample.columns)) if j not in straight | categories]
        if len(smooth) > MAX_SMOOTH_TERMS:
            raise ValueError(
                f"the limit is {MAX_SMOOTH_TERMS} smooth columns, and there are {len(smooth)}. "
                "Name some in linear="
            )
        return cls(sample, tuple(dict.fromkeys(partners.get(j, (j,)) for j in smooth)))

    def on(self, sample: Sample) -> "Terms":
        """The same terms and covariates, with another response or other weights."""
        return replace(self, sample=sample)

    def ruler(self, a: int) -> Ruler:
        """From which the automatic bins of smooth term a are cut."""
        if a not in (rulers := self._kept.rulers):
            rulers[a] = Ruler.of(self.smooth[a].sample)
        return rulers[a]

    @cached_property
    def centred_response(self) -> Array:
        """The response less its mean or its fixed effects."""
        return self.sample.within(self.sample.y)

    @cached_property
    def smooth(self) -> list[SmoothTerm]:
        return [SmoothTerm(positions, self.sample.select(positions)) for positions in self.layout]

    @property
    def labels(self) -> list[str]:
        return [term.label for term in self.smooth]

    @property
    def smooth_columns(self) -> list[int]:
        paired = (j for positions in self.layout for j in positions)
        return sorted(j for j in paired if not self.sample.columns[j].levels)

    @property
    def linear(self) -> list[int]:
        return sorted(set(range(len(self.sample.columns))).difference(*self.layout))

    def lacks_levels(self, a: int) -> bool:
        """Whether term a has curves by level whose heights belong to another term.

        That is an earlier term with the same category, or fixed effects that determine it.
        """
        category, effects = self.layout[a][-1], self.sample.effects
        return self.smooth[a].is_by_level and (
            any(category in earlier for earlier in self.layout[:a])
            or any(
                f.determines(self.sample.X[:, category])
                for f in (effects.factors if effects else ())
            )
        )

    def design(self, X: Array) -> tuple[list[str], Array]:
        """The names and the values of the linear terms, with dummies for each category."""
        columns = [self.sample.columns[j] for j in self.linear]
        return linear_terms(columns, X if len(columns) == X.shape[1] else X[:, self.linear])

    @property
    def own_design(self) -> tuple[list[str], Array]:
        """The same at the sample's rows, less their plain means so that no digits are lost."""
        if self._kept.design is None:
            names, Z = self.design(self.sample.X)
            self._kept.design = names, np.subtract(Z, Z.mean(axis=0), out=Z)
        return self._kept.design

    def centred_design(self, names: Sequence[str], X: Array) -> Array:
        """The linear terms less their means at X, the named columns; zero for any other's."""
        blocks = [np.empty((len(X), 0))]
        for j in self.linear:
            column = self.sample.columns[j]
            mean = self.sample.mean(column.expand(self.sample.X[:, j])[1])
            if column.name in names:
                blocks.append(column.expand(X[:, names.index(column.name)])[1] - mean)
            else:
                blocks.append(np.zeros((len(X), len(mean))))
        return np.hstack(blocks)

    @cached_property
    def orthonormal(self) -> tuple[Array, Array]:
        """Q and T with Q = (Z - mean) T orthonormal, for the linear terms Z."""
        if not self.linear:
            return np.empty((len(self.sample), 0)), np.empty((0, 0))
        (names, Z), w = self.own_design, self.sample.weights
        mean, parts = (
            self.sample.mean(Z),
            chunks(len(Z), max(BLOCK_ENTRIES // 4 // len(names), 1_000)),
        )
        gram, Q = np.zeros((len(names), len(names))), np.empty_like(Z)
        for rows in parts:
            np.subtract(Z[rows], mean, out=Q[rows])
            gram += (Q[rows].T * w[rows]) @ Q[rows]
        size = np.sqrt(gram.diagonal())
        if not size.all():
            raise ValueError(f"the linear term {names[size.argmin()]!r} is constant")
        if involved := collinear(names, gram):
            raise ValueError(f"the linear terms {involved} are collinear: drop one")
        values, vectors = np.linalg.eigh(gram / size / size[:, None])
        T = vectors / np.sqrt(values) / size[:, None]
        for rows in parts:
            Q[rows] = product(Q[rows], T)
        return Q, T

    def _for_smooth(self, values: Any, dimensions: int) -> Any:
        """Values given for every column, cut down to the smooth ones."""
        listed = isinstance(values, list | tuple | np.ndarray) and np.ndim(values) == dimensions
        return (
            [values[j] for j in self.smooth_columns]
            if listed and len(values) == len(self.sample.columns)
            else values
        )

    def read_bandwidth(self, bandwidth: Any, argument: str = "bandwidth") -> Bandwidth:
        """The bandwidths of the smooth columns."""
        columns = [self.sample.columns[j] for j in self.smooth_columns]
        if not columns and not isinstance(bandwidth, Bandwidth):
            raise ValueError(f"a bandwidth does not apply, as {self.sample.names} are all linear")
        return read_bandwidth(self._for_smooth(bandwidth, 1), columns, argument=argument)

    def read_support(self, support: Any) -> list[Array]:
        """For each term, a (low, high) row for each of its columns."""
        if support is None:
            return [read_support(None, term.sample) for term in self.smooth]
        limits = read_support(self._for_smooth(support, 2), self.sample.select(self.smooth_columns))
        by_column = self.sample.limits.copy()
        by_column[self.smooth_columns] = limits
        return [by_column[list(own)] for own in self.layout]

    def check_size(self) -> None:
        """Refuse a model with about as many parameters as rows."""
        needed = (
            5
            + 3 * len(self.smooth_columns)
            + self.sample.absorbed
            + sum(max(len(self.sample.columns[j].levels) - 1, 1) for j in self.linear)
        )
        if len(self.sample) < needed:
            raise ValueError(
                f"too few rows: these terms need at least {needed}, "
                f"and there are {len(self.sample)}"
            )


def read_terms(X: Data, y: Data, linear: Any = (), pairs: Any = (), **sampling: Any) -> Terms:
    """Check the data and lay out the terms."""
    terms = Terms.of(read_sample({"X": X}, y, **sampling), linear, pairs)
    terms.check_size()
    return terms
