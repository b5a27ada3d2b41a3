"""Copies of the course for a student: notebooks to work in, and .ipynb files to hand out."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PACKAGED = Path(__file__).parent / "material"
# In a checkout the notebooks lie beside the package; a wheel carries them inside it.
MATERIAL = PACKAGED if PACKAGED.is_dir() else Path(__file__).parents[2]
RECORD = ".nplearn.json"  # which version of each file a folder was given
RECORD_FORMAT = 1


@dataclass
class Report:
    """What a delivery wrote, and which files it kept although the course has moved on."""

    written: list[str] = field(default_factory=list)
    newer: list[str] = field(default_factory=list)


def notebooks(material: Path = MATERIAL) -> dict[str, bytes]:
    """The lectures, sheets and solutions, by their path within the course."""
    patterns = "lectures/*.md", "exercises/*.md", "exercises/solutions/*.md"
    paths = sorted(path for pattern in patterns for path in material.glob(pattern))
    # Reading them as text gives the same bytes from a checkout with Windows line ends.
    return {
        path.relative_to(material).as_posix(): path.read_text("utf-8").encode() for path in paths
    }


def _is_current(content: bytes, recorded: str | None, target: Path) -> bool:
    """Whether the folder was given this version of a file, with either kind of line end."""
    forms = content, content.replace(b"\n", b"\r\n")
    return recorded in [hashlib.sha256(form).hexdigest() for form in forms] or (
        target.is_file() and target.read_bytes() in forms
    )


def deliver(files: dict[str, bytes], folder: Path) -> Report:
    """Write the files that ``folder`` lacks. A file that is there is never touched."""
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / RECORD
    stored: Any = (
        json.loads(record.read_bytes())
        if record.exists()
        else {"format": RECORD_FORMAT, "files": {}}
    )
    if stored["format"] != RECORD_FORMAT:
        raise ValueError(
            f"{folder} was set up by a later nplearn: upgrade, or choose another folder"
        )
    report = Report()
    for name, content in files.items():
        target, version = folder / name, hashlib.sha256(content).hexdigest()
        target.parent.mkdir(parents=True, exist_ok=True)
        if not (target.exists() or target.is_symlink()):
            with target.open("xb") as file:
                file.write(content)
            report.written.append(name)
        elif not _is_current(content, stored["files"].get(name), target):
            report.newer.append(name)
            continue
        stored["files"][name] = version
    # An interrupted write must not leave half a record.
    draft = folder / f"{RECORD}.tmp"
    draft.write_text(json.dumps(stored, indent=1), encoding="utf-8")
    draft.replace(record)
    return report


def read_notebook(content: bytes) -> Any:
    import jupytext

    return jupytext.reads(content.decode(), "md:myst")


def student_sheet(solution: bytes) -> bytes:
    """A worked sheet without its cells tagged "solution", one folder further up."""
    import jupytext

    notebook = read_notebook(solution)
    notebook.cells = [
        cell for cell in notebook.cells if "solution" not in cell.metadata.get("tags", ())
    ]
    return jupytext.writes(notebook, "md:myst").replace("](../../", "](../").encode()


def as_ipynb(content: bytes) -> bytes:
    """A notebook with no outputs, whose links lead to the other .ipynb files."""
    import nbformat

    notebook = read_notebook(content)
    notebook.metadata.pop("jupytext", None)
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"(\]\([\w./-]+)\.md\b", r"\1.ipynb", cell.source)
    return nbformat.writes(notebook).encode()


def exported(solutions: bool) -> dict[str, bytes]:
    """The course as .ipynb files, with or without the worked solutions."""
    wanted = {
        name: content
        for name, content in notebooks().items()
        if solutions or "/solutions/" not in name
    }
    return {
        name.removesuffix(".md") + ".ipynb": as_ipynb(content) for name, content in wanted.items()
    }
