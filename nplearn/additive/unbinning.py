"""Undo, with one more pass over the data, nearly all the error of binning.

A cell stands at its node, and its members lie a little off it. That matters twice. The
components differ between a member and the node, so each response is moved to the node
along a first fit. And the kernel differs too, so each residual is shared with the
neighbouring nodes, as if the kernel were interpolated between them.
"""

from dataclasses import dataclass

import numpy as np

from nplearn.additive.equations import Equations, Sweeps
from nplearn.core.arrays import CHUNK_ROWS, Array, chunks


@dataclass(frozen=True, eq=False)
class Unbinned:
    """The centred response moved to the nodes, and the sums that stand in for the data."""

    response: Array
    sums: Array
    excess: Array  # of each term's mean over the sample, over its mean at the nodes


def slopes_at_nodes(equations: Equations, solved: Sweeps) -> list[Array]:
    """The gradient of each term, (B, k)."""
    slopes = []
    for operator, block in zip(equations.operators, equations.tables.blocks, strict=False):
        nodes = operator.smoother.cells.nodes
        if nodes.shape[1] == 1:
            slopes.append(np.gradient(solved.values[block], nodes[:, 0])[:, None])
        else:
            local = operator.smoother.gradient(solved.partial_sums[block], nodes)
            slopes.append(np.nan_to_num(local))
    return slopes


def binning_noise(equations: Equations, solved: Sweeps) -> float:
    """About how much binning adds to the residual sum of squares."""
    pairs = zip(equations.tables.cells, slopes_at_nodes(equations, solved), strict=True)
    return sum(float((c.mass @ (slope * c.widths) ** 2).sum()) for c, slope in pairs) / 12


def shared_with_neighbours(nodes: Array, moments: Array) -> Array:
    """Sums c for which c @ f(nodes) is ``moments`` @ f'(nodes), by finite differences."""
    steps = np.diff(nodes)
    forward = np.r_[1, steps[:-1] / (steps[:-1] + steps[1:]), 0]  # the nearer side counts more
    flow = ((forward * moments)[:-1] + ((1 - forward) * moments)[1:]) / steps
    return np.r_[0, flow] - np.r_[flow, 0]


def unbin(equations: Equations, solved: Sweeps) -> Unbinned:
    """Correct the data, given the solution for the plain sums."""
    tables, sample = equations.tables, equations.tables.model.sample
    terms = list(zip(tables.model.parts, tables.cells, tables.blocks, strict=False))
    slopes = slopes_at_nodes(equations, solved)
    bends = [
        np.gradient(slope[:, 0], cells.nodes[:, 0]) / 2 if slope.shape[1] == 1 else None
        for slope, cells in zip(slopes, tables.cells, strict=True)
    ]
    y, excess = tables.centred[0].copy(), np.zeros(len(terms))
    sums, moments = np.zeros((2, tables.size))
    for rows in chunks(len(y), 2 * CHUNK_ROWS // max(len(terms), 2)):
        w = sample.weights[rows].copy()
        fit, places = tables.Q[rows] @ solved.values[tables.blocks[-1]], []
        for a, (part, cells, block) in enumerate(terms):
            cell = cells.index[rows].astype(np.intp)
            if (bend := bends[a]) is None:
                offset = np.zeros(len(cell))
                rise = ((part.X[rows] - cells.nodes[cell]) * slopes[a][cell]).sum(axis=1)
            else:
                offset = part.X[rows, 0] - cells.nodes[:, 0].take(cell)
                rise = offset * (slopes[a][:, 0].take(cell) + offset * bend.take(cell))
            y[rows] -= rise
            excess[a] += w @ rise
            fit += solved.values[block].take(cell)
            places.append((block, cell, offset))
        weighted, residuals = w * y[rows], w * (y[rows] - fit)
        sums[tables.blocks[-1]] += weighted @ tables.Q[rows]
        for block, cell, offset in places:
            np.add.at(sums[block], cell, weighted)
            np.add.at(moments[block], cell, residuals * offset)
    for (_, cells, block), bend in zip(terms, bends, strict=True):
        if bend is not None:
            sums[block] += shared_with_neighbours(cells.nodes[:, 0], moments[block])
    return Unbinned(y, sums, excess / len(y))
