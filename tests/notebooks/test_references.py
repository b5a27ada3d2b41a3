"""The references that nbval compares with are complete, current and able to fail."""

import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from nplearn.course.handouts import lecture_or_sheet
from tests.notebooks.regenerate import REFERENCES, ROOT, executed, is_stale, reference_of, sources

WORKED = sorted(ROOT.glob("exercises/solutions/*.md"))
NOTEBOOK = (
    "---\njupytext:\n  text_representation:\n    format_name: "
    "myst\n---\n\n```{code-cell}\nprint(6 * 7)\n```\n"
)


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def printed(notebook, stream):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return "".join(output.text for output in outputs if output.get("name") == stream)


@pytest.mark.parametrize("source", sources(), ids=name_of)
def test_the_reference_is_current_and_shows_only_our_warnings(source):
    assert not is_stale(source, reference_of(source)), "run python -m tests.notebooks.regenerate"
    ours = tuple(name for name in sys.modules["nplearn"].__all__ if name.endswith("Warning"))
    assert all(
        line.startswith(ours)
        for line in printed(nbformat.read(reference_of(source), 4), "stderr").splitlines()
    )
    assert "filterwarnings" not in source.read_text("utf-8")
    # With the lectures' own settings, assert_agrees must find agreement to rounding error.
    output = printed(nbformat.read(reference_of(source), 4), "stdout")
    assert "Close, but not equal" not in output
    assert "The library has no answer" not in output


def test_no_reference_is_left_over():
    assert {
        path for path in REFERENCES.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts
    } == set(map(reference_of, sources()))


@pytest.mark.parametrize("worked", WORKED, ids=name_of)
def test_an_untouched_sheet_runs_and_says_what_is_left(worked, tmp_path):
    sheet = lecture_or_sheet(worked)
    text = "\n".join(cell.source for cell in sheet.cells)
    NotebookClient(sheet, resources={"metadata": {"path": tmp_path}}).execute()
    assert "Solution" not in text
    assert "Marker" not in text
    if not worked.name.startswith("project"):
        number = int(worked.name[:2])
        assert text.count("<summary><b>Hint") >= 4
        assert f"Sheet {number}: 0 of 2 solved. Left to do: {number}." in printed(sheet, "stdout")


@pytest.fixture
def example(tmp_path):
    source, reference = tmp_path / "example.md", tmp_path / "example.ipynb"
    source.write_text(NOTEBOOK)
    nbformat.write(executed(source), reference)
    return source, reference


def test_a_wrong_number_fails(example):
    def nbval():
        command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", reference.name]
        return subprocess.run(command, cwd=reference.parent, capture_output=True).returncode

    reference = example[1]
    assert nbval() == 0
    reference.write_text(reference.read_text().replace("42", "43"))
    assert nbval() == 1


def test_a_stale_reference_fails(example):
    source, reference = example
    assert not is_stale(source, reference)
    source.write_text(NOTEBOOK.replace("7", "8"))
    assert is_stale(source, reference)
    # nbval compares nothing in a cell that has no execution count.
    source.write_text(NOTEBOOK)
    reference.write_text(
        reference.read_text().replace('"execution_count": 1', '"execution_count": null')
    )
    assert is_stale(source, reference)
