"""The package as a whole: what it imports, and what its README shows."""

import ast
import os
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import nplearn as npl

ROOT = Path(__file__).parents[1]
LAYERS = ["core", "smoothing", "additive", "two_step", "course"]


def test_importing_loads_only_the_numerical_stack():
    code = "import nplearn, sys; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    heavy = {
        "matplotlib",
        "IPython",
        "ipywidgets",
        "joblib",
        "tqdm",
        "statsmodels",
        "arch",
        "sklearn",
        "jupytext",
    }
    assert not loaded & heavy


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_below(layer):
    trees = [ast.parse(path.read_bytes()) for path in (ROOT / "nplearn" / layer).rglob("*.py")]
    modules = {
        node.module for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)
    }
    used = {module.split(".")[1] for module in modules if module.startswith("nplearn.")}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])


def imports_of(path):
    """The files of the package that this one imports, even inside a function."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("nplearn"):
            module = ROOT.joinpath(*node.module.split("."))
            for name in node.names:
                places = [module / f"{name.name}.py", module / name.name / "__init__.py"]
                places += [module.with_suffix(".py"), module / "__init__.py"]
                yield next(place for place in places if place.exists())


def test_no_files_import_each_other_in_a_circle():
    graph = {path: set(imports_of(path)) for path in (ROOT / "nplearn").rglob("*.py")}
    assert set(TopologicalSorter(graph).static_order()) == set(graph)  # a circle raises


def test_the_readme_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    names = {}
    exec(example, names)
    assert list(names["fit"].components) == ["age", "larea", "lland", "lintst"]
    assert len(plt.gcf().axes) == 5  # the four components, and the year
    plt.close("all")


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "book" / "api.md").read_text("utf-8")
    assert [name for name in npl.__all__ if not re.search(rf"nplearn\.{name}\b", reference)] == []


def test_the_source_map_names_real_functions_and_tests():
    page = (ROOT / "book" / "source-map.md").read_text("utf-8")
    tests = "\n".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", page)
    assert named
    assert [name for name in named if f"def {name}(" not in tests] == []
    assert [name for name in re.findall(r"`npl\.(\w+)", page) if name not in npl.__all__] == []


OVERSIZED = """
import resource
import numpy as np
import nplearn as npl

X = np.random.default_rng(0).uniform(size=(300_000, 5))
y = X.sum(axis=1)
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
for call in (
    lambda: npl.marginal_integration(X, y),
    lambda: npl.instrumental(X, y),
    lambda: npl.smoother_matrix(X, X, bandwidth=0.1),
    lambda: npl.local_polynomial(X, y, bandwidth=0.1).fitted,
):
    try:
        call()
    except ValueError as refusal:
        print(refusal)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_oversized_work_is_refused_within_two_gigabytes():
    environment = os.environ | {"OMP_NUM_THREADS": "1"}  # each thread reserves addresses
    refusals = subprocess.check_output(
        [sys.executable, "-c", OVERSIZED], text=True, env=environment
    )
    assert [". Use " in line for line in refusals.splitlines()] == [True] * 4


def test_the_examples_of_models_for_a_paper_run():
    page, names = (ROOT / "book" / "models.md").read_text("utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(example, names)
    assert (names["lower"] < names["upper"]).all()
    plt.close("all")
