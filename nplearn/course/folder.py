"""A student's folder: deliver the course to it, and update it without losing any work."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from nplearn.course.record import Record, replace_whole


def fingerprint(notebook: NotebookNode) -> str:
    """A digest of what a person put in a notebook. Running it and saving it is not an edit."""
    cells = [
        [
            cell.cell_type,
            cell.source,
            cell.get("attachments") or {},
            cell.metadata.get("tags") or [],
            cell.metadata.get("slideshow", {}).get("slide_type") or "",
        ]
        for cell in notebook.cells
        if cell.source.strip() or cell.get("attachments")  # Shift+Enter adds an empty last cell
    ]
    return hashlib.sha256(json.dumps(cells, sort_keys=True).encode()).hexdigest()


def _with_outputs_of(old: NotebookNode, new: NotebookNode) -> NotebookNode:
    """The new notebook, with the old one's output under each cell whose code is the same."""
    new = deepcopy(new)
    new.metadata.update(old.metadata)  # such as the kernel that the student chose
    run = {cell.source: cell for cell in old.cells if cell.cell_type == "code"}
    for cell in new.cells:
        if cell.cell_type == "code" and cell.source in run:
            cell.outputs = run[cell.source].get("outputs", [])
            cell.execution_count = run[cell.source].get("execution_count")
    return new


def names_beside(name: str, word: str) -> Iterator[str]:
    """a-new.ipynb, a-new-2.ipynb and so on, for the name a.ipynb and the word "new"."""
    stem = name.removesuffix(".ipynb")
    yield f"{stem}-{word}.ipynb"
    yield from (f"{stem}-{word}-{number}.ipynb" for number in count(2))


@dataclass
class Report:
    """What a delivery did, in paths within the folder."""

    added: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    beside: dict[str, str] = field(default_factory=dict)  # an edited notebook: the course's one
    carried: dict[str, str] = field(default_factory=dict)  # a Markdown notebook: its .ipynb
    unreadable: list[str] = field(default_factory=list)  # Markdown that could not be carried
    damaged_record: Path | None = None


@dataclass
class Folder:
    """A course folder, while notebooks are being delivered to it."""

    path: Path
    record: Record
    report: Report = field(default_factory=Report)

    def holds(self, name: str) -> bool:
        return os.path.lexists(self.path / name)

    def read(self, name: str) -> NotebookNode | None:
        """The notebook of this name, or None if the file is anything else."""
        if (self.path / name).is_symlink():
            return None
        try:
            return nbformat.read(self.path / name, as_version=4)
        except Exception:  # nbformat raises many kinds, and each means "leave this file alone"
            return None

    def write(self, name: str, notebook: NotebookNode) -> None:
        replace_whole(self.path / name, nbformat.writes(notebook) + "\n")

    def put(self, name: str, notebook: NotebookNode) -> bool:
        """Make ``name`` hold this notebook, unless it holds a student's work. True if it does."""
        version = fingerprint(notebook)
        if not self.holds(name):
            self.write(name, notebook)
        elif (present := self.read(name)) is None:
            return False
        elif fingerprint(present) != version:
            if fingerprint(present) != self.record.files.get(name):
                return False
            self.write(name, _with_outputs_of(present, notebook))
        self.record.files[name] = version
        return True

    def put_beside(self, name: str, notebook: NotebookNode) -> str:
        return next(other for other in names_beside(name, "new") if self.put(other, notebook))

    def deliver(self, notebooks: Mapping[str, NotebookNode]) -> None:
        for name, notebook in notebooks.items():
            version, given = fingerprint(notebook), self.record.files.get(name)
            if not self.holds(name):
                self.put(name, notebook)
                self.report.added.append(name)
            elif version == given:
                continue
            elif not self.put(name, notebook):
                self.report.beside[name] = self.put_beside(name, notebook)
                # Each version is offered once, so a copy that the student deletes stays deleted.
                self.record.files[name] = version
            elif given is not None:
                self.report.replaced.append(name)
