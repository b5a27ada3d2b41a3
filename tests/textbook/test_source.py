"""The textbook is the lectures' own cells, needs only numpy, and is named in the library's help."""

import inspect
import re
import shutil
import subprocess
import sys

import pytest

import nplearn as npl
from book.textbook import PACKAGE, PAGE, ROOT, written
from nplearn import textbook

NOT_ESTIMATORS = {
    "additivity_test",
    "backfitting_convergence",
    "bootstrap",
    "component_test",
    "concurvity",
    "explore",
}
ESTIMATORS = [
    name
    for name in npl.__all__
    if inspect.isfunction(getattr(npl, name)) and name not in NOT_ESTIMATORS
]


def stored():
    paths = [*(ROOT / PACKAGE).glob("*.py"), ROOT / PAGE]
    return {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}


def test_the_textbook_is_current():
    assert written() == stored(), "run python -m book.textbook"


@pytest.fixture
def edit_lecture_one(tmp_path):
    shutil.copytree(ROOT / "lectures", tmp_path / "lectures")
    lecture = tmp_path / "lectures/01-kernel-smoothing.md"

    def edit(old, new):
        lecture.write_text(lecture.read_text("utf-8").replace(old, new), "utf-8")
        return written(tmp_path)

    return edit


def test_an_edit_to_a_lecture_makes_it_stale(edit_lecture_one):
    files = edit_lecture_one("return K.mean(axis=1)", "return K.sum(axis=1)")
    assert [path for path, text in stored().items() if files[path] != text] == [
        f"{PACKAGE}/smoothing.py"
    ]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("print(1)", "may only define things: lecture 1"),
        ("def bare(): pass", "bare, in lecture 1, .* needs a docstring"),
        ("local_linear = 1", "defines local_linear a second time"),
    ],
)
def test_a_faulty_cell_is_named(edit_lecture_one, new, message):
    with pytest.raises(ValueError, match=message):
        edit_lecture_one("Array = np.ndarray", new)


def test_a_copy_of_the_folder_needs_only_numpy(tmp_path):
    shutil.copytree(ROOT / PACKAGE, tmp_path / "textbook")
    code = "import numpy, sys; before = set(sys.modules); import textbook; "
    code += "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert loaded.split() == ["textbook"]


def test_the_example_on_its_page_finds_the_sine():
    example = re.search(r"```python\n(.*?)```", stored()[PAGE], re.DOTALL)[1]
    names = {}
    exec(example, names)
    crest, trough = eval(example.splitlines()[-1], names)
    assert crest - trough == pytest.approx(1.97, abs=0.2)  # sin 1.5 - sin 4.5


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimators_help_points_to_its_textbook_form(name):
    help_text = getattr(npl, name).__doc__
    forms = re.findall(r"nplearn\.textbook\.(\w+)", help_text)
    (lecture,) = re.findall(r"of numpy, from (lecture \d+)", help_text)
    assert f"See {lecture}," in getattr(textbook, forms[0]).__doc__
    assert set(forms) <= set(textbook.__all__)
