"""Tasks on several threads or processes count their warnings rightly, and leave no trace."""

import re
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import nplearn as npl
from nplearn import course


def sometimes_warns(rng):
    u = rng.uniform()
    time.sleep(u / 500)  # so that the threads overtake each other
    if u < 0.5:
        warnings.warn("low", RuntimeWarning, stacklevel=1)
    time.sleep(u / 500)
    return u


def counted(n_jobs=None):
    with pytest.warns(RuntimeWarning) as caught:
        values = course.monte_carlo(sometimes_warns, 120, n_jobs=n_jobs)
    assert [str(w.message) for w in caught] == [
        f"in {(values < 0.5).sum()} of 120 replications, first as: low"
    ]
    return values


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_every_backend_counts_warnings_and_gives_the_same_draws(backend):
    y = np.arange(30.0)
    with joblib.parallel_config(backend=backend, n_jobs=4):
        values, means = counted(), npl.bootstrap(lambda rows: y[rows].mean(), 30)
    assert_array_equal(values, counted(1))
    assert_array_equal(means, npl.bootstrap(lambda rows: y[rows].mean(), 30))


def test_threaded_dask_workers_count_warnings():
    from distributed import Client, LocalCluster

    options = {"processes": False, "dashboard_address": None, "protocol": "inproc"}
    cluster = LocalCluster(n_workers=1, threads_per_worker=4, **options)
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        counted()


def test_threads_leave_the_process_as_they_found_it():
    def run(seed):
        with joblib.parallel_config(backend="threading", n_jobs=3):
            return npl.bootstrap(lambda rows: time.sleep(rows[0] / 5e3), 10, draws=60, rng=seed)

    with threadpool_limits(2):
        before = list(warnings.filters), warnings.showwarning, threadpool_info()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(run, range(6)))
        assert (list(warnings.filters), warnings.showwarning, threadpool_info()) == before


def test_another_threads_filters_still_apply_while_a_task_runs():
    def elsewhere(rng):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(warnings.warn, "outside").exception() is not None

    # The test suite turns warnings into errors.
    assert course.monte_carlo(elsewhere, 2).all()


def test_the_manuals_dask_example_runs_as_a_script(tmp_path):
    manual = (Path(__file__).parents[2] / "book" / "library.md").read_text("utf-8")
    (example,) = [
        code for code in re.findall(r"```python\n(.*?)```", manual, re.S) if "dask" in code
    ]
    script = tmp_path / "example.py"
    script.write_text(example, "utf-8")
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert "average derivative" in run.stdout, run.stderr
