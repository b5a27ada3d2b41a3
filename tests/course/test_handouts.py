"""Copying the course for a student, and exporting it."""

import json

import nbformat
import pytest

from nplearn.course.cli import main
from nplearn.course.handouts import RECORD, deliver, notebooks

FIRST = {"lectures/a.md": b"one", "lectures/b.md": b"one"}


def test_an_edit_is_kept_and_is_not_called_out_of_date(tmp_path):
    assert deliver(FIRST, tmp_path).written == list(FIRST)
    (tmp_path / "lectures/a.md").write_text("mine")
    report = deliver(FIRST, tmp_path)
    assert (report.written, report.newer) == ([], [])
    assert (tmp_path / "lectures/a.md").read_text() == "mine"


def test_a_newer_version_is_announced_until_it_is_taken(tmp_path):
    deliver(FIRST, tmp_path)
    second, old = FIRST | {"lectures/a.md": b"two"}, tmp_path / "lectures/a.md"
    for _ in range(2):
        assert deliver(second, tmp_path).newer == ["lectures/a.md"]
        assert old.read_text() == "one"
    old.rename(tmp_path / "old.md")
    assert deliver(second, tmp_path).written == ["lectures/a.md"]
    assert deliver(second, tmp_path).newer == []


def test_windows_line_ends_do_not_make_a_notebook_new(tmp_path):
    (source := tmp_path / "checkout" / "lectures").mkdir(parents=True)
    (source / "a.md").write_bytes(b"one\r\ntwo\r\n")
    files = notebooks(source.parent)
    assert files == {"lectures/a.md": b"one\ntwo\n"}
    # A folder may have been given the other line ends, and been edited since.
    deliver({"lectures/a.md": b"one\r\ntwo\r\n"}, tmp_path)
    (tmp_path / "lectures/a.md").write_text("mine")
    assert deliver(files, tmp_path).newer == []


def test_a_record_in_format_1_is_read(tmp_path):
    (tmp_path / "a.md").write_text("mine")
    one = "7692c3ad3540bb803c020b3aee66cd8887123234ea0c6e7143c0add73ff431ed"
    (tmp_path / RECORD).write_text(json.dumps({"format": 1, "files": {"a.md": one}}))
    assert deliver({"a.md": b"one"}, tmp_path).newer == []
    assert deliver({"a.md": b"two"}, tmp_path).newer == ["a.md"]


@pytest.mark.parametrize("solutions", [[], ["--solutions"]])
def test_export_writes_valid_notebooks(tmp_path, solutions):
    main(["export", str(tmp_path), *solutions])
    assert (tmp_path / "exercises/solutions").exists() == bool(solutions)
    assert len(list(tmp_path.glob("lectures/*.ipynb"))) == 18
    for path in tmp_path.glob("*/*.ipynb"):
        notebook = nbformat.read(path, 4)
        nbformat.validate(notebook)
        text = "\n".join(cell.source for cell in notebook.cells)
        assert ".md)" not in text
        assert "{dropdown} Solution" not in text


def test_a_folder_that_cannot_be_made_gives_one_line(tmp_path, capsys):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit):
        main(["export", str(tmp_path / "file")])
    assert capsys.readouterr().err.startswith("nplearn: ")
