"""Derivatives of a function that is known only at the nodes of some bins."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from nplearn.core.arrays import Array
from nplearn.smoothing.polynomial import exponents, inverse_moments, products, weighted_monomials
from nplearn.smoothing.smoother import Smoother

PLANE_BANDWIDTH = 0.5  # of the local plane that gives a gradient, in widths of a bin
PLANE_RIDGE = 1e-4  # flattens the plane in a direction that has no neighbours


def difference_matrices(smoother: Smoother) -> list[Any]:
    """For each column, the sparse matrix from values at the nodes to slopes there."""
    nodes = smoother.bins.nodes
    if smoother.window.is_by_level:
        own = [np.flatnonzero(nodes[:, 1] == code) for code in np.unique(nodes[:, 1])]
        together = sparse.block_diag([_along_a_line(nodes[bins, 0]) for bins in own], "csr")
        back = np.argsort(np.concatenate(own))
        return [together[back][:, back], sparse.csr_array(together.shape)]
    return [_along_a_line(nodes[:, 0])] if nodes.shape[1] == 1 else _by_local_planes(smoother)


def _along_a_line(nodes: Array) -> sparse.csr_array:
    """A mean of the chords to each side, in which the nearer side counts more."""
    steps, B = np.diff(nodes), len(nodes)
    forward = np.concatenate([[1], steps[:-1] / (steps[:-1] + steps[1:]), [0]])
    entries = np.zeros((B, 3))
    entries[1:, 0], entries[:-1, 2] = (forward[1:] - 1) / steps, forward[:-1] / steps
    entries[:, 1] = -entries.sum(axis=1)
    columns = (np.arange(B)[:, None] + [-1, 0, 1]).clip(0, B - 1)
    return sparse.csr_array((entries.ravel(), columns.ravel(), 3 * np.arange(B + 1)), (B, B))


def _by_local_planes(smoother: Smoother) -> list[sparse.csr_array]:
    """The slopes of a plane through each node's close neighbours."""
    bins, scales = smoother.bins, smoother.window.bandwidth.scales
    stretch = np.column_stack([s.slope(x) for s, x in zip(scales, bins.nodes.T, strict=True)])
    h = PLANE_BANDWIDTH * (bins.widths * stretch)[0]
    u, shape = smoother.placed / h, (len(bins), len(bins))
    tree = KDTree(u)
    near = tree.sparse_distance_matrix(tree, 6.5, output_type="ndarray")
    node, other = near["i"], near["j"]
    offsets = u[other] - u[node]
    terms = weighted_monomials(np.exp(-(offsets**2).sum(axis=1) / 2), list(offsets.T), 2)
    basis = exponents(len(scales), 1)
    moments = np.array([np.bincount(node, term) for term in terms])
    ridge = PLANE_RIDGE * np.sum(basis, axis=1)
    inverse = inverse_moments(moments, products(len(scales), 1), ridge)
    entries = np.einsum("pqi,qi->pi", inverse[1:].take(node, axis=2), terms[: len(basis)])
    entries *= (stretch / h)[node].T
    return [sparse.csr_array((slopes, (node, other)), shape) for slopes in entries]
