"""Bring a student's folder up to date, and tell them what that changed."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from nplearn.course.folder import Folder, Report
from nplearn.course.handouts import KERNEL, MATERIAL
from nplearn.course.migration import carry, migrate
from nplearn.course.record import RECORD, DamagedRecord, Record

NOTICE = "what-changed.ipynb"


def update(path: Path, course: Mapping[str, NotebookNode]) -> Folder:
    """Deliver the course to a new folder or an old one."""
    if path.resolve() == MATERIAL.resolve():
        raise ValueError(
            f"{path} holds the course's sources, so choose another folder. To edit the sources, "
            "run jupyter lab there, right-click a lecture and choose Open With, Notebook."
        )
    path.mkdir(parents=True, exist_ok=True)
    try:
        folder = Folder(path, Record.read(path))
    except DamagedRecord:
        # With no record, every notebook that differs from the course counts as edited.
        folder = Folder(path, Record(), Report(damaged_record=path / RECORD))
    migrate(folder, course)
    if path.resolve().parent == MATERIAL.resolve():
        # In format 1 a clone was itself a course folder, and its sheets may hold answers.
        for sheet in sorted(MATERIAL.glob("exercises/*.md")):
            carry(folder, f"exercises/{sheet.name}", sheet)
    folder.deliver(course)
    folder.record.write(path)
    return folder


def news(report: Report) -> dict[str, list[tuple[str, ...]]]:
    """Each thing that a student should be told, with the files that it concerns."""
    told: dict[str, list[tuple[str, ...]]] = {
        "This record of the folder was damaged, so a new one was started. No notebook was "
        "replaced, and any that differs from the course's version counts as edited.": (
            [(str(report.damaged_record),)] if report.damaged_record else []
        ),
        "Your work in these notebooks was carried into .ipynb files, which keep outputs and "
        "pasted pictures. The originals are untouched. Go on in the second file of each pair.": [
            *report.carried.items()
        ],
        "These could not be read as notebooks, so they were left as they are. Open them in a "
        "text editor to reach your work.": [(name,) for name in report.unreadable],
        "You have edited these, so they are untouched. The course's newest version is the "
        "second file of each pair, which you may use or delete.": [*report.beside.items()],
        "You had not edited these, so they were replaced by their new versions. Run them again "
        "to bring every output up to date.": [(name,) for name in report.replaced],
    }
    return {sentence: files for sentence, files in told.items() if files}


def leave_notice(folder: Folder) -> None:
    """Write the news as a notebook, since few students read the terminal."""

    def link(name: str) -> str:
        return f"[`{name}`]({quote(name)})" if name.endswith(".ipynb") else f"`{name}`"

    parts = ["# What changed in your folder"]
    for sentence, files in news(folder.report).items():
        parts += [sentence, "\n".join(f"- {' → '.join(map(link, names))}" for names in files)]
    parts.append("You may delete this page. Go on to the [course](lectures/00-welcome.ipynb).")
    cell = new_markdown_cell("\n\n".join(parts), id="notice")
    notice = new_notebook(cells=[cell], metadata={"kernelspec": KERNEL})
    if not folder.put(NOTICE, notice):
        folder.put_beside(NOTICE, notice)
    folder.record.write(folder.path)
