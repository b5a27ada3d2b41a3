"""Seconds for a fit under default settings, bandwidth choice included, on one thread."""

import os
import time
import tracemalloc
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import nplearn as npl
from nplearn.course import designs
from tests.benchmarks import peers
from tests.notebooks.regenerate import ROOT, executed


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


def row(name, n, d, work, peer="", theirs=np.nan):
    ours = seconds(work)
    return {
        "work": name,
        "n": n,
        "d": d,
        "seconds": ours,
        "extra MB": megabytes(work),
        "data MB": 8 * n * (d + 1) / 1e6,
        "peer": peer,
        "peer seconds": theirs,
        "times as fast": theirs / ours,
    }


def peer_seconds(peer, task, sample):
    found = peers.run(peer, task, sample.X.assign(y=sample.y))
    return np.nan if found is None else found["seconds"].item()


def additive(estimator, n, d, peer=None, task=None, design="bounded"):
    sample = designs.additive(design, n, d=d)
    theirs = peer_seconds(peer, task, sample) if peer else np.nan
    return row(
        estimator.__name__ + f", {design}" * (design != "bounded"),
        n,
        d,
        lambda: estimator(sample.X, sample.y).components,
        f"{peer} {task}" if peer else "",
        theirs,
    )


def one_dimension():
    from statsmodels.nonparametric.kernel_regression import KernelReg

    grid = np.linspace(0.01, 0.99, 401)

    def fit(sample, bandwidth):
        return npl.local_polynomial(sample.X, sample.y, bandwidth=bandwidth).predict(grid)

    sample = designs.additive("bounded", 5_000, d=1)
    theirs = seconds(lambda: KernelReg(sample.y, sample.X, "c", "ll", "cv_ls").fit(grid))
    yield row(
        "local_polynomial, cv",
        5_000,
        1,
        partial(fit, sample, "cv"),
        "statsmodels KernelReg",
        theirs,
    )
    sample = designs.additive("bounded", 10**6, d=1)
    theirs = peer_seconds("KernSmooth", "locpoly", sample)
    yield row(
        "local_polynomial, plugin",
        10**6,
        1,
        partial(fit, sample, "plugin"),
        "KernSmooth dpill, locpoly",
        theirs,
    )


def generated(n, bands):
    a, b, c = (
        design(n).data
        for design in (designs.control_function, designs.nonseparable, designs.treatment)
    )
    fits = {
        "control_function": (
            3,
            lambda: npl.control_function(a.x, a.y, instruments=a.z, covariates=a.w).structural,
        ),
        "nonseparable": (2, lambda: npl.nonseparable(b.x, b.y, instruments=b.z).structural),
        "marginal_treatment_effect": (
            2,
            lambda: npl.marginal_treatment_effect(c.d, c.y, instruments=c.z).mte,
        ),
    }
    for name, (d, fit) in fits.items():
        yield row(
            name + ", with bands" * bands,
            n,
            d,
            lambda fit=fit: fit().to_frame(level=0.95 if bands else None),
        )


def rows():
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the peers
    with threadpool_limits(1):
        for n in 10**3, 10**4, 10**5, 10**6:
            yield additive(npl.smooth_backfitting, n, 5, "mgcv", "bam")
        for design in "normal", "skewed":
            yield additive(npl.smooth_backfitting, 10**6, 5, "mgcv", "bam", design)
        yield additive(npl.smooth_backfitting, 10**7, 5)
        yield additive(npl.smooth_backfitting, 10**5, 20, "mgcv", "bam")
        yield additive(npl.smooth_backfitting, 10**4, 5, "mgcv", "gam")
        yield from one_dimension()
        yield additive(npl.backfitting, 10**5, 5, "pyGAM", "gridsearch")
        for estimator in npl.marginal_integration, npl.instrumental:
            yield additive(estimator, 10**5, 2)
            yield additive(estimator, 5_000, 5)
        yield from generated(1_500, bands=True)
        yield from generated(10**5, bands=False)


TIME_SLIDERS = """\
import statistics, timeit
for frames in sliders:
    first, *others = frames.controls.values()
    positions = [[k] + [0] * len(others) for k in range(0, len(first), 2)]
    times = [timeit.timeit(lambda: frames.png(p, small=False), number=1) for p in positions]
    print(statistics.median(times))"""


def slider_rows():
    """The kernel's time to compute, draw and encode one step of each slider."""
    for source in sorted(ROOT.glob("lectures/*.md")):
        for time_taken in executed(source, TIME_SLIDERS).cells[-1].outputs[0].text.split():
            yield {"lecture": source.stem, "milliseconds": 1000 * float(time_taken)}
