"""Undo, with one more pass over the data, nearly all the error of binning.

A cell stands at its node, and its members lie a little off it. That matters twice. The
components differ between a member and the node, so each response is moved to the node
along a first fit. And the kernel differs too, so each residual is shared with the
neighbouring nodes, as if the kernel were interpolated between them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nplearn.additive.equations import Equations, Sweeps
from nplearn.core.arrays import CHUNK_ROWS, Array, chunks
from nplearn.smoothing.differences import difference_matrices
from nplearn.smoothing.smoother import Smoother


@dataclass(frozen=True, eq=False)
class Unbinned:
    """The centred response moved to the nodes, and the sums that stand in for the data."""

    response: Array
    sums: Array
    excess: Array  # of each term's mean over the sample, over its mean at the nodes


@dataclass(frozen=True, eq=False)
class Expansion:
    """A term's second-order Taylor expansion about each of its nodes."""

    differences: list[Any]
    slopes: list[Array]
    bends: list[list[Array]]  # half the second derivatives

    @classmethod
    def of(cls, smoother: Smoother, values: Array) -> "Expansion":
        differences = difference_matrices(smoother)
        slopes = [D @ values for D in differences]
        return cls(differences, slopes, [[D @ s / 2 for D in differences] for s in slopes])

    def rise(self, cell: Array, offsets: list[Array]) -> Array:
        """The change in the term from the cells' nodes to points this far from them."""
        total: Any = 0
        for slope, bends, offset in zip(self.slopes, self.bends, offsets, strict=True):
            chord = slope.take(cell)
            for bend, other in zip(bends, offsets, strict=True):
                chord += other * bend.take(cell)
            chord *= offset
            total += chord
        return total


def _expansions(equations: Equations, solved: Sweeps) -> list[Expansion]:
    pairs = zip(equations.operators, equations.tables.blocks, strict=False)
    return [Expansion.of(operator.smoother, solved.values[block]) for operator, block in pairs]


def binning_noise(equations: Equations, solved: Sweeps) -> float:
    """About how much binning adds to the residual sum of squares."""
    pairs = zip(equations.tables.cells, _expansions(equations, solved), strict=True)
    return sum((c.mass @ (np.transpose(e.slopes) * c.widths) ** 2).sum() for c, e in pairs) / 12


def unbin(equations: Equations, solved: Sweeps) -> Unbinned:
    """Correct the data, given the solution for the plain sums."""
    tables, sample = equations.tables, equations.tables.model.sample
    terms = list(zip(tables.model.parts, tables.cells, tables.blocks, strict=False))
    expansions, linear = _expansions(equations, solved), tables.blocks[-1]
    y, sums, excess = tables.centred[0].copy(), np.zeros(tables.size), np.zeros(len(terms))
    moments = [np.zeros(cells.nodes.T.shape) for cells in tables.cells]  # of residual × offset
    for rows in chunks(len(y), 2 * CHUNK_ROWS // max(len(terms), 2)):
        w = sample.weights[rows].copy()
        fit, places = tables.Q[rows] @ solved.values[linear], []
        for a, (part, cells, block) in enumerate(terms):
            cell = cells.index[rows].astype(np.intp)
            offsets = [
                x - at.take(cell) for x, at in zip(part.X[rows].T, cells.nodes.T, strict=True)
            ]
            rise = expansions[a].rise(cell, offsets)
            y[rows] -= rise
            excess[a] += w @ rise
            fit += solved.values[block].take(cell)
            places.append((sums[block], moments[a], cell, offsets))
        weighted, residuals = w * y[rows], w * (y[rows] - fit)
        sums[linear] += weighted @ tables.Q[rows]
        for own_sums, own_moments, cell, offsets in places:
            np.add.at(own_sums, cell, weighted)
            for moment, offset in zip(own_moments, offsets, strict=True):
                np.add.at(moment, cell, residuals * offset)
    for block, expansion, own in zip(tables.blocks, expansions, moments, strict=False):
        # Moments times the kernel's slope at the nodes are these sums times the kernel itself.
        sums[block] += sum(D.T @ m for D, m in zip(expansion.differences, own, strict=True))
    return Unbinned(y, sums, excess / len(y))
