"""Folders of format 1 open whole.

format-1.tar.xz holds what version 0.1.0 wrote: the whole of a folder from ``nplearn lab``, and
the first two lectures and sheets from ``nplearn export``.
"""

import re
import shutil

import jupytext
import nbformat
import pytest
from nbclient import NotebookClient

from nplearn.course.folder import fingerprint
from nplearn.course.record import RECORD
from nplearn.course.update import news, update
from tests.course.test_portable import COURSE, MYST, prose
from tests.lab import unpack_format_1

SHEET = "exercises/01-kernel-smoothing.md"
CARRIED = "exercises/sheet-01-kernel-smoothing.ipynb"
ANSWER = "return np.array([np.exp(-((X - a) / h) ** 2 / 2) for a in x]) / total(x, X, h)"
HELPER = "total = lambda x, X, h: np.exp(-((X - x[:, None]) / h) ** 2 / 2).sum(1)[:, None]"


@pytest.fixture
def old(tmp_path):
    unpack_format_1(tmp_path)
    return tmp_path / "lab"


def answer(path):
    """Fill in problem 1.2 and add a note, saving as JupyterLab did."""
    sheet = jupytext.read(path)
    stub = next(cell for cell in sheet.cells if cell.source.startswith("def nw_weights"))
    stub.source = f"{HELPER}\ndef nw_weights(x, X, h):\n    {ANSWER}"
    sheet.cells.append(nbformat.v4.new_markdown_cell("Ma réponse: $s^2 + h^2\\mu_2$"))
    jupytext.write(sheet, path)
    return path.read_bytes()


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")} - {RECORD}


def test_an_untouched_folder_becomes_the_new_course(old):
    for path in old.glob("lectures/0*.md"):  # run and saved on Windows, with a later Jupytext
        path.write_bytes(path.read_bytes().replace(b"1.19.8", b"1.21.0").replace(b"\n", b"\r\n"))
    assert news(update(old, COURSE).report) == {}
    assert files(old) == set(COURSE)


def test_an_answer_is_carried_and_still_runs(old):
    original = answer(old / SHEET)
    report = update(old, COURSE).report
    new = CARRIED.replace(".ipynb", "-new.ipynb")
    assert (report.carried, report.beside) == ({SHEET: CARRIED}, {CARRIED: new})
    assert files(old) == {*COURSE, SHEET, new}
    assert (old / SHEET).read_bytes() == original
    assert fingerprint(nbformat.read(old / new, 4)) == fingerprint(COURSE[CARRIED])

    sheet = nbformat.read(old / CARRIED, 4)
    assert sheet.cells[-1].source == "Ma réponse: $s^2 + h^2\\mu_2$"
    NotebookClient(sheet, resources={"metadata": {"path": old / "exercises"}}).execute()
    assert "Sheet 1: 1 of 2 solved. Left to do: 1.3." in sheet.cells[-2].outputs[0].text
    nbformat.write(sheet, old / CARRIED)
    assert news(update(old, COURSE).report) == {}
    assert nbformat.read(old / CARRIED, 4) == sheet


def test_with_a_damaged_record_every_notebook_is_carried_cell_for_cell(old):
    originals = {name: (old / name).read_bytes() for name in files(old)}
    (old / RECORD).write_text("{")
    carried = update(old, COURSE).report.carried
    assert set(carried) == set(originals)
    for name, content in originals.items():
        assert (old / name).read_bytes() == content
        before, after = jupytext.read(old / name), nbformat.read(old / carried[name], 4)
        nbformat.validate(after)
        assert re.findall(MYST, prose(after), re.M) == []
        for cell, copy in zip(before.cells, after.cells, strict=True):
            assert cell.cell_type == copy.cell_type
            assert cell.cell_type == "markdown" or cell.source == copy.source


def test_a_students_own_files_are_carried_or_left(old):
    (old / "my work").mkdir()
    shutil.copy(old / SHEET, old / "my work" / "week 1.md")
    (old / "notes.md").write_text("Not a notebook.")
    (old / "lectures/02-local-polynomials.md").write_text("---\njupytext: [\n---\nmine")
    (old / "lectures/03-curse-of-dimensionality.md").write_text("All that is left is my text.")
    report = update(old, COURSE).report
    assert report.carried == {
        "my work/week 1.md": "my work/week 1.ipynb",
        "lectures/03-curse-of-dimensionality.md": "lectures/03-curse-of-dimensionality.ipynb",
    }
    assert report.unreadable == ["lectures/02-local-polynomials.md"]
    assert files(old) >= {*COURSE, "notes.md", *report.unreadable, *report.carried}


def test_later_work_in_an_original_is_carried_beside_the_first(old):
    answer(old / SHEET)
    update(old, COURSE)
    first = (old / CARRIED).read_bytes()
    with (old / SHEET).open("a", encoding="utf-8") as file:
        file.write("\nA second thought.\n")
    second = update(old, COURSE).report.carried[SHEET]
    assert "A second thought." in prose(nbformat.read(old / second, 4))
    assert (old / CARRIED).read_bytes() == first


def test_an_exported_folder_keeps_its_edits(old):
    folder = old.with_name("export")
    lecture, sheet = "lectures/01-kernel-smoothing.ipynb", SHEET.replace(".md", ".ipynb")
    edited = {}
    for name in lecture, sheet:
        notebook = nbformat.read(folder / name, 4)
        notebook.cells[0].attachments = {"mine.png": {"image/png": "AA=="}}
        nbformat.write(notebook, folder / name)
        edited[name] = (folder / name).read_bytes()
    report = update(folder, COURSE).report
    assert {name: (folder / name).read_bytes() for name in edited} == edited
    assert (report.carried, list(report.beside)) == ({sheet: CARRIED}, [lecture, CARRIED])
    assert "mine.png" in nbformat.read(folder / CARRIED, 4).cells[0].attachments
    assert files(folder) == {*COURSE, sheet, *report.beside.values()}


def test_answers_left_in_a_clone_are_carried_to_its_folder(old, monkeypatch):
    original = answer(old / SHEET)
    for other in set(old.glob("exercises/*.md")) - {old / SHEET}:
        other.unlink()  # git removes the sheets that were not edited
    monkeypatch.setattr("nplearn.course.update.MATERIAL", old)
    assert update(old / "nplearn-course", COURSE).report.carried == {SHEET: CARRIED}
    assert ANSWER in str(nbformat.read(old / "nplearn-course" / CARRIED, 4))
    assert (old / SHEET).read_bytes() == original
