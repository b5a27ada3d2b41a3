"""Delivering and updating a student's folder never costs any work."""

import json

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from nplearn.course.record import RECORD
from nplearn.course.update import NOTICE, leave_notice, news, update

A, B, NEW = "lectures/a.ipynb", "lectures/b.ipynb", "lectures/a-new.ipynb"


def release(text):
    cells = [new_markdown_cell(text), new_code_cell("6 * 7")]
    return {name: new_notebook(cells=cells) for name in (A, B)}


def text_of(path):
    return nbformat.read(path, 4).cells[0].source


def save(path, change):
    notebook = nbformat.read(path, 4)
    change(notebook)
    nbformat.write(notebook, path)
    return path.read_bytes()


def retype(notebook):
    notebook.cells[0].source = "mine"


def run(notebook):
    notebook.cells[1].update(outputs=[new_output("stream", text="42")], execution_count=1)
    notebook.cells[1].metadata.update(editable=True, slideshow={"slide_type": ""}, tags=[])
    notebook.cells.append(new_code_cell())
    notebook.metadata.language_info = {"name": "python"}


EDITS = {
    "text": retype,
    "a new cell": lambda notebook: notebook.cells.append(new_code_cell("1")),
    "a deleted cell": lambda notebook: notebook.cells.pop(),
    "a picture": lambda notebook: notebook.cells[0].update(attachments={"a": {"image/png": "AA"}}),
    "slides": lambda notebook: notebook.cells[0].metadata.update(slideshow={"slide_type": "skip"}),
}


def test_opening_the_same_release_again_changes_nothing(tmp_path):
    assert update(tmp_path, release("one")).report.added == [A, B]
    mine = save(tmp_path / A, retype), save(tmp_path / B, run)
    assert news(update(tmp_path, release("one")).report) == {}
    assert ((tmp_path / A).read_bytes(), (tmp_path / B).read_bytes()) == mine


@pytest.mark.parametrize("edit", EDITS)
def test_an_update_goes_beside_an_edit_and_replaces_the_rest(tmp_path, edit):
    update(tmp_path, release("one"))
    mine = save(tmp_path / A, EDITS[edit])
    save(tmp_path / B, run)
    report = update(tmp_path, release("two")).report
    assert (report.beside, report.replaced) == ({A: NEW}, [B])
    assert (tmp_path / A).read_bytes() == mine
    assert text_of(tmp_path / NEW) == text_of(tmp_path / B) == "two"
    assert nbformat.read(tmp_path / B, 4).cells[1].outputs[0].text == "42"


def test_the_copy_beside_is_updated_until_it_is_edited_too(tmp_path):
    update(tmp_path, release("one"))
    save(tmp_path / A, retype)
    for text in "two", "three":
        assert update(tmp_path, release(text)).report.beside == {A: NEW}
    save(tmp_path / NEW, retype)
    assert update(tmp_path, release("four")).report.beside == {A: "lectures/a-new-2.ipynb"}
    texts = [text_of(path) for path in sorted(tmp_path.glob("lectures/a*"))]
    assert texts == ["four", "mine", "mine"]


def test_a_deleted_copy_stays_deleted_and_a_deleted_lecture_comes_back(tmp_path):
    update(tmp_path, release("one"))
    save(tmp_path / A, retype)
    update(tmp_path, release("two"))
    (tmp_path / NEW).unlink()
    (tmp_path / B).unlink()
    report = update(tmp_path, release("two")).report
    assert (report.added, news(report)) == ([B], {})


def test_a_broken_notebook_and_a_link_are_left_alone(tmp_path):
    update(tmp_path, release("one"))
    (tmp_path / A).write_text("<<<<<<< half a merge")
    (tmp_path / B).rename(tmp_path / "elsewhere.ipynb")
    (tmp_path / B).symlink_to(tmp_path / "elsewhere.ipynb")
    assert list(update(tmp_path, release("two")).report.beside) == [A, B]
    assert (tmp_path / A).read_text() == "<<<<<<< half a merge"
    assert (tmp_path / B).is_symlink()
    assert text_of(tmp_path / B) == "one"


@pytest.mark.parametrize(
    "damage",
    [b"", b'{"format": 2, "fi', b"[]", b"{}", b"\xff\x00", b'{"format": 2, "files": 3}'],
)
def test_a_damaged_record_is_named_and_costs_no_work(tmp_path, damage):
    update(tmp_path, release("one"))
    mine = save(tmp_path / A, retype)
    (tmp_path / RECORD).write_bytes(damage)
    report = update(tmp_path, release("one")).report
    assert [(str(tmp_path / RECORD),)] in news(report).values()
    assert (tmp_path / A).read_bytes() == mine
    report = update(tmp_path, release("two")).report
    assert (report.damaged_record, report.beside, report.replaced) == (None, {A: NEW}, [B])


def test_a_folder_of_a_later_release_is_refused_untouched(tmp_path):
    (tmp_path / RECORD).write_text(json.dumps({"format": 3}))
    with pytest.raises(ValueError, match="later nplearn"):
        update(tmp_path, release("one"))
    assert [path.name for path in tmp_path.iterdir()] == [RECORD]


def test_the_notice_links_to_both_files_and_keeps_a_students_notes(tmp_path):
    update(tmp_path, release("one"))
    save(tmp_path / A, retype)
    leave_notice(update(tmp_path, release("two")))
    assert f"[`{A}`]({A}) → [`{NEW}`]({NEW})" in text_of(tmp_path / NOTICE)
    (tmp_path / A).unlink()
    save(tmp_path / NOTICE, retype)
    leave_notice(update(tmp_path, release("three")))
    assert [text_of(path)[:6] for path in sorted(tmp_path.glob("what*"))] == ["# What", "mine"]
