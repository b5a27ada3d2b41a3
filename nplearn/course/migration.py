"""Carry the notebooks of a format 1 folder, which were MyST Markdown, into .ipynb files."""

import hashlib
import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from nplearn.course.folder import Folder, fingerprint, names_beside
from nplearn.course.handouts import handout_name, portable, read_notebook
from nplearn.course.record import Record

# Saving a notebook wrote the student's own version of Jupytext over this one.
DELIVERED_JUPYTEXT = b"jupytext_version: 1.19.8"
COURSE_FILES = "lectures/*.md", "exercises/*.md", "exercises/solutions/*.md"
# A student's own notebooks may be anywhere, except in hidden folders such as Jupyter's backups.
ANY_FILES = "*.md", "[!.]*/*.md", "[!.]*/[!.]*/*.md"


def _digest(content: bytes) -> str:
    """A file's digest as it would have been delivered: line ends and Jupytext are not edits."""
    content = re.sub(rb"jupytext_version: \S+", DELIVERED_JUPYTEXT, content, count=1)
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _is_notebook(content: bytes) -> bool:
    return b"jupytext:" in content or b"{code-cell}" in content


def migrate(folder: Folder, course: Mapping[str, NotebookNode]) -> None:
    """Bring a folder to the present format. Originals with any work in them are left as they are.

    Without a record of format 1 nothing is known to be unedited, so everything is carried.
    """
    delivered, patterns = {}, COURSE_FILES
    if folder.record.format == 1:
        delivered, patterns = folder.record.files, ANY_FILES
        folder.record = Record()
    # Only a folder from ``nplearn export`` was given .ipynb files.
    exported = [name for name in delivered if name.endswith(".ipynb") and ".." not in name]
    markdown = [
        path.relative_to(folder.path).as_posix()
        for pattern in patterns
        for path in sorted(folder.path.glob(pattern))
    ]
    # The course's own names go first, so that a student's copies cannot take their places.
    for name in sorted([*markdown, *exported], key=lambda name: name not in delivered):
        path = folder.path / name
        if not path.is_file():
            continue
        content = path.read_bytes()
        unedited = delivered.get(name) in (_digest(content), hashlib.sha256(content).hexdigest())
        if unedited and handout_name(name) in course:
            path.unlink()
        elif handout_name(name) != name and (name in delivered or _is_notebook(content)):
            carry(folder, name, path)


def carry(folder: Folder, name: str, original: Path) -> None:
    """Write an old notebook as a portable one, once for each state in which it is found."""
    content = original.read_bytes()
    if folder.record.carried.get(name) == _digest(content):
        return
    folder.record.carried[name] = _digest(content)
    try:
        exported = name.endswith(".ipynb")
        notebook = portable(nbformat.read(original, 4) if exported else read_notebook(content))
    except Exception:  # one broken file must not keep a student from the rest
        folder.report.unreadable.append(name)
        return
    for target in chain([handout_name(name)], names_beside(handout_name(name), "carried")):
        if not folder.holds(target):
            folder.write(target, notebook)
        elif (present := folder.read(target)) is None or (
            fingerprint(present) != fingerprint(notebook)
        ):
            continue
        folder.report.carried[name] = target
        return
