"""One-way and two-way tables: all that backfitting sees of the data.

D stands for the matrix with a column for each bin of each smooth term, marking its
observations, followed by the linear terms. The tables are blocks of D' diag(w) D.

With fixed effects, everything is fitted to the within transformation M y. The tables are then
blocks of D' diag(w) M D, and the effects themselves never become unknowns.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy import sparse

from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array, chunks, consecutive, dense, dummies
from nplearn.core.influence import Influence
from nplearn.core.noise import Noise
from nplearn.smoothing.fast.bins import Bins

MOST_DENSE_BINS = 3_000  # past this, one matrix of all the tables is mostly empty
MOST_ABSORBED_BINS = 10_000  # fixed effects fill every table, and these then take 800 MB


def two_way_table(first: Bins, second: Bins, w: Array | None, compact: bool = False) -> Any:
    """The count, or the total of w, in each pair of bins; sparse if most would be empty.

    ``compact`` keeps counts as small integers, which take less memory and more time.
    """
    n, shape = len(first.index), (len(first), len(second))
    if shape[0] * shape[1] > max(100_000, 8 * n):
        weights = np.ones(n) if w is None else w
        return sparse.csr_array((weights, (first.index, second.index)), shape)
    table, narrow = np.zeros(shape), np.min_scalar_type(shape[0] * shape[1])
    for rows in chunks(n):
        pair = first.index[rows].astype(narrow) * shape[1] + second.index[rows].astype(narrow)
        np.add.at(table.ravel(), pair.astype(np.intp), 1.0 if w is None else w[rows])
    return table.astype(np.min_scalar_type(int(table.max()))) if compact and w is None else table


@dataclass(frozen=True, eq=False)
class CrossedBins:
    """The bins of each smooth term, crossed two at a time. The linear terms form one last block."""

    terms: Terms
    bins: list[Bins]
    counted: dict[tuple[int, int], Any] = field(default_factory=dict)  # tables that are known

    def on(self, bins: list[Bins]) -> "CrossedBins":
        """The same terms on other bins. Two terms that keep their bins keep their table."""
        kept = [a for a, own in enumerate(bins) if own is self.bins[a]]
        return CrossedBins(self.terms, bins, {p: self._tables[p] for p in combinations(kept, 2)})

    @property
    def Q(self) -> Array:
        return self.terms.orthonormal[0]

    @cached_property
    def blocks(self) -> list[slice]:
        return consecutive([*map(len, self.bins), self.Q.shape[1]])

    @property
    def size(self) -> int:
        return self.blocks[-1].stop

    @cached_property
    def D(self) -> sparse.csr_array:
        parts = [dummies([(own.index, len(own)) for own in self.bins])] if self.bins else []
        if parts and not self.Q.size:
            return parts[0]
        return sparse.hstack([*parts, sparse.csr_array(self.Q)], format="csr")

    def indicator(self) -> sparse.csr_array:
        return self.D

    def sums(self, y: Array) -> Array:
        """D' diag(w) y."""
        sample = self.terms.sample
        weighted = sample.weights * y if sample.is_weighted else y
        return np.concatenate([*(bins.sums(weighted) for bins in self.bins), weighted @ self.Q])

    @cached_property
    def centred(self) -> tuple[Array, Array]:
        """The response less its mean or its fixed effects, and its sums."""
        y = self.terms.centred_response
        return y, self.sums(y)

    def less(self, y: Array, values: Array) -> Array:
        """y less D times values at the nodes, and less the fixed effects of what that leaves."""
        rest = y - self.Q @ values[self.blocks[-1]] if self.Q.size else y.copy()
        for rows in chunks(len(y)):
            for bins, block in zip(self.bins, self.blocks, strict=False):
                rest[rows] -= values[block].take(bins.index[rows])
        return self.terms.sample.within(rest) if self.terms.sample.effects else rest

    def on_the_rows(self, weights: Array) -> Array:
        """Weights on the sums, as weights on each row's weighted response."""
        by_row, effects = self.D @ weights.T, self.terms.sample.effects
        return (effects.within(by_row) if effects else by_row).T

    @cached_property
    def _by_level(self) -> sparse.csr_array:
        """F' diag(w) D, the tables of the fixed effects' levels by the bins."""
        effects = self.terms.sample.effects
        assert effects
        members = effects.F.T.tocsr()
        members.data = effects.weights[members.indices]
        return members @ self.D

    def errors_of_the_sums(self, noise: Noise) -> Influence:
        """The influence of D' diag(w) M ε."""
        if not (effects := self.terms.sample.effects):
            return noise.influence_in(self)
        # M D is dense. So we start from the sums in the bins and in the levels, which are sparse.
        both = noise.influence(sparse.hstack([self.D, effects.F], format="csr"))
        return both.through(self._with_the_levels, self.size)

    def _with_the_levels(self, weights: Array) -> Array:
        effects = self.terms.sample.effects
        assert effects
        return np.hstack([weights, -effects.solve(self._by_level @ weights.T).T])

    def _pairs(
        self, w: Array | None, known: dict[tuple[int, int], Any]
    ) -> dict[tuple[int, int], Any]:
        """The blocks of D' diag(w) D above the diagonal."""
        linear, compact = len(self.bins), self.size > MOST_DENSE_BINS
        pairs = {
            (a, b): known[a, b] if (a, b) in known else two_way_table(first, second, w, compact)
            for (a, first), (b, second) in combinations(enumerate(self.bins), 2)
        }
        for a, bins in enumerate(self.bins if self.Q.size else ()):
            pairs[a, linear] = bins.sums(self.Q if w is None else w[:, None] * self.Q)
        return pairs

    @cached_property
    def _tables(self) -> dict[tuple[int, int], Any]:
        sample = self.terms.sample
        return self._pairs(sample.weights if sample.is_weighted else None, self.counted)

    @cached_property
    def N(self) -> list[dict[int, Any]]:
        """N[a][b] is the table of block a's bins by another block's, in weighted counts.

        Smoothed in both directions, it is lecture 8's two-way density f_αγ.
        """
        sample = self.terms.sample
        N: list[dict[int, Any]] = [{} for _ in self.blocks]
        for (a, b), table in self._tables.items():
            N[a][b], N[b][a] = table, table.T
        if sample.effects:
            if self.size > MOST_ABSORBED_BINS:
                raise ValueError(
                    f"with fixed effects the limit is {MOST_ABSORBED_BINS:,} bins, and these "
                    f"terms need {self.size:,}. Use larger bandwidths, or 'auto'"
                )
            # The effects take a part of each table. They also tie a block to itself, since its
            # partial residuals keep the part of it that they would absorb.
            taken = sample.effects.cross_products(self._by_level)
            for (a, rows), (b, columns) in product(enumerate(self.blocks), repeat=2):
                N[a][b] = dense(N[a].get(b, 0)) - taken[rows, columns]
        return N

    def others(self, a: int, values: Array) -> Array:
        """The sums, in block a's bins, of the other blocks' values."""
        parts = (table @ values[self.blocks[b]] for b, table in self.N[a].items())
        return sum(parts, np.zeros_like(values[self.blocks[a]]))

    def all_others(self, values: Array) -> Array:
        """The same for every block, one after another."""
        return np.concatenate([self.others(a, values) for a in range(len(self.blocks))])

    def gram(self, w: Array) -> Any:
        """D' diag(w) D as one matrix."""
        pairs = self._pairs(w, {})
        if any(map(sparse.issparse, pairs.values())) or self.size > MOST_DENSE_BINS:
            return (self.D.T @ (sparse.diags_array(w) @ self.D)).tocsr()
        G = np.diag(np.concatenate([*(c.sums(w) for c in self.bins), np.zeros(self.Q.shape[1])]))
        G[self.blocks[-1], self.blocks[-1]] = self.Q.T @ (w[:, None] * self.Q)
        for (a, b), table in pairs.items():
            G[self.blocks[a], self.blocks[b]], G[self.blocks[b], self.blocks[a]] = table, table.T
        return G
