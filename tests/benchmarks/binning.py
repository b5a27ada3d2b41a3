"""How far binning moves the default fit, in standard errors of that fit."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import ndtr

from nplearn.additive.fit import AdditiveFit
from nplearn.additive.model import read_model
from nplearn.additive.smooth_backfitting import smooth_system
from nplearn.additive.tables import Tables
from nplearn.smoothing.binning import bin_sample, even_scales

SHAPES = {
    "bounded": lambda Z: 3 * ndtr(Z),
    "normal": lambda Z: Z,
    "skewed": np.exp,
    "tied": lambda Z: np.round(20 * Z) / 20,
    "gapped": lambda Z: Z + 1.5 * np.sign(Z),
}
UNBINNED_ROWS = 20_000
FINE_BINS = {1: 5_000, 2: 150}  # along each column, by the columns in a term


def worst_error(shape, n, noise, rng=0, pair=False):
    """The largest gap, at 40 rows inside the data, from the same fit without bins."""
    generator = np.random.default_rng(rng)
    Z = 0.8 * generator.normal(size=(n, 2 + pair)) + 0.6 * generator.normal(size=(n, 1))
    X = SHAPES[shape](Z)
    U = np.log(X) if shape == "skewed" else X
    y = np.sin(2 * U[:, 0]) + U[:, -1] + pair * U[:, 0] * U[:, 1] / 2
    model = read_model(X, y + noise * generator.normal(size=n), pairs=[(0, 1)] * pair)
    binned = smooth_system(model)
    counts = [10**6 if n <= UNBINNED_ROWS else FINE_BINS[len(term)] for term in model.terms]
    cells = [bin_sample(p, even_scales(p), [], k) for p, k in zip(model.parts, counts, strict=True)]
    smoothers = [replace(s, cells=c) for s, c in zip(binned.smoothers, cells, strict=True)]
    exact = replace(binned, tables=Tables(model, cells), smoothers=smoothers)
    ours, theirs = (AdditiveFit("", system.solution()).components for system in (binned, exact))
    inside, gaps = X[np.abs(Z).max(axis=1) < 1.645][:40], []
    gram = binned.tables.gram(np.ones(n))
    for a, (term, own) in enumerate(zip(model.terms, binned.tables.cells, strict=True)):
        at = inside[:, term]
        weights = binned.contrast(a, at, own.nodes, own.mass / n)
        standard_error = noise * np.sqrt((weights.T * (gram @ weights.T)).sum(axis=0))
        gaps.append(np.abs(ours[term].evaluate(at) - theirs[term].evaluate(at)) / standard_error)
    return np.max(gaps)


def rows():
    for n, noise in product((300, 2_000, 20_000, 10**6), (0.5, 0.05)):
        errors = {shape: worst_error(shape, n, noise, rng=1) for shape in SHAPES}
        pair = worst_error("normal", n, noise, rng=1, pair=True)
        yield {"n": n, "noise": noise} | errors | {"normal, with a pair": pair}
