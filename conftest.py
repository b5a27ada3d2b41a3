"""Settings shared by the doctests, the unit tests and the notebook kernels."""

import os

import numpy as np
import pytest

import nplearn as npl

# A progress bar appears only on a slow machine, so it must not reach compared output.
os.environ["TQDM_DISABLE"] = "1"
os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(np=np, npl=npl)


@pytest.fixture(autouse=True)
def _no_problem_is_solved(request, monkeypatch):
    """A check leaves a mark in the kernel and in the folder, which tests must not share."""
    if "course" in request.node.path.parts[-2:]:
        monkeypatch.setattr("nplearn.course.solved._in_this_kernel", {})
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))


def pytest_xdist_auto_num_workers(config):
    """The usual tests share the cores. Those that drive a browser or an install run one by one."""
    if not config.option.markexpr.startswith("not browser"):
        return 0
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the workers inherit it
    return min(os.cpu_count() or 1, 4)


def pytest_collectstart(collector):
    # Pictures and tables are compared through their text form.
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html",)
