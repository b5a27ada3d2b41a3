"""Seconds for a fit under default settings, bandwidth choice included, on one thread."""

import os
import time
import tracemalloc
from functools import partial
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

import nplearn as npl
from tests.benchmarks import peers, unseen
from tests.benchmarks.unseen import DESIGNS, SIZES


def seconds(work):
    """The best of three runs, or one run if it is slow."""
    times = []
    while len(times) < 3 and sum(times) < 10:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def row(name, design, shape, work, peer, theirs):
    ours, (n, d) = seconds(work), shape
    return {
        "work": name,
        "design": design,
        "n": n,
        "d": d,
        "seconds": ours,
        "extra MB": megabytes(work),
        "peer": peer,
        "peer seconds": theirs,
        "times as fast": theirs / ours,
    }


def peer_seconds(peer, task, data):
    found = peers.run(peer, task, data)
    return np.nan if found is None else found["seconds"].item()


def additive(design, n, peer, task, family="gaussian", estimator=npl.smooth_backfitting):
    data = unseen.additive(design, n, family)
    X, options = data.drop(columns="y"), {} if family == "gaussian" else {"family": family}
    work = {"gaussian": estimator.__name__, "binomial": "logit", "poisson": "Poisson"}[family]
    theirs = peer_seconds(peer, ", ".join([task, *options.values()]), data)
    fit = partial(estimator, X, data.y, **options)
    return row(work, design, X.shape, lambda: fit().components, f"{peer} {task}", theirs)


def fixed_effects(n, firm_size, moving):
    data, design = unseen.panel(n, firm_size, moving), f"firms of {firm_size:,}, {moving:.0%} move"
    fit = partial(npl.gam, "y ~ s(x1) + s(x2) + s(x3) | worker + firm", data)
    theirs = peer_seconds("pyfixest", "feols", data)
    return row("two-way effects", design, (n, 3), fit, "pyfixest feols, linear", theirs)


def one_dimension():
    from statsmodels.nonparametric.kernel_regression import KernelReg

    grid = np.linspace(0.01, 0.99, 401)

    def beside(data, bandwidth, *peer):
        def fit():
            return npl.local_polynomial(data.x1, data.y, bandwidth=bandwidth).predict(grid)

        return row(f"local_polynomial, {bandwidth}", "uniform", (len(data), 1), fit, *peer)

    data = unseen.additive("uniform", 5_000, d=1)
    theirs = seconds(lambda: KernelReg(data.y, data.x1, "c", "ll", "cv_ls").fit(grid))
    yield beside(data, "cv", "statsmodels KernelReg", theirs)
    data = unseen.additive("uniform", 10**6, d=1)
    theirs = peer_seconds("KernSmooth", "locpoly", data)
    yield beside(data, "plugin", "KernSmooth dpill, locpoly", theirs)


def rows():
    for variable in "OMP", "OPENBLAS", "RAYON", "NUMBA":  # for the peers
        os.environ[f"{variable}_NUM_THREADS"] = "1"
    with threadpool_limits(1):
        for peer, n, design in product([("mgcv", "bam"), ("mgcv-rust", "Gam")], SIZES, DESIGNS):
            yield additive(design, n, *peer)
        for family, n, design in product(["binomial", "poisson"], SIZES[2:], DESIGNS):
            yield additive(design, n, "mgcv", "bam", family)
        for n, moving, firm_size in product(SIZES[2:], [0.1, 1], [50, 200, 2_000]):
            yield fixed_effects(n, firm_size, moving)
        yield additive("uniform", 10**4, "mgcv", "gam")
        yield additive("uniform", 10**4, "pyGAM", "gridsearch", estimator=npl.backfitting)
        yield from one_dimension()
