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
UNBINNED_ROWS, FINE_BINS = 20_000, 5_000


def worst_error(shape, n, noise, rng=0):
    """The largest gap, over 20 quantiles of each covariate, from the same fit without bins."""
    generator = np.random.default_rng(rng)
    Z = 0.8 * generator.normal(size=(n, 2)) + 0.6 * generator.normal(size=(n, 1))
    X = SHAPES[shape](Z)
    U = np.log(X) if shape == "skewed" else X
    y = np.sin(2 * U[:, 0]) + U[:, 1] + noise * generator.normal(size=n)
    model = read_model(X, y)
    binned = smooth_system(model)
    count = 10**9 if n <= UNBINNED_ROWS else FINE_BINS
    cells = [bin_sample(part, even_scales(part), [], count) for part in model.parts]
    smoothers = [replace(s, cells=c) for s, c in zip(binned.smoothers, cells, strict=True)]
    exact = replace(binned, tables=Tables(model, cells), smoothers=smoothers)
    ours, theirs = (AdditiveFit("", system.solution()).components for system in (binned, exact))
    gram, gaps = binned.tables.gram(np.ones(n)), []
    for a, own in enumerate(binned.tables.cells):
        at = np.quantile(X[:, [a]], np.linspace(0.05, 0.95, 20), axis=0, method="lower")
        weights = binned.contrast(a, at, own.nodes, own.mass / n)
        standard_error = noise * np.sqrt((weights.T * (gram @ weights.T)).sum(axis=0))
        gaps.append(np.abs(ours[a](at) - theirs[a](at)) / standard_error)
    return np.max(gaps)


def rows():
    for n, noise in product((300, 2_000, 20_000, 10**6), (0.5, 0.05)):
        errors = {shape: worst_error(shape, n, noise, rng=1) for shape in SHAPES}
        yield {"n": n, "noise": noise} | errors
