"""The file in which a course folder remembers what it was given."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

RECORD = ".nplearn.json"
FORMAT = 2


class DamagedRecord(ValueError):
    """The record is not one that nplearn wrote."""


@dataclass
class Record:
    """Which version of each notebook was delivered, and which old notebooks were carried over.

    Both map a path within the folder to a SHA-256 digest. In format 2 the digests in ``files``
    are of a notebook's cells, and in format 1 they are of a file's bytes.
    """

    format: int = FORMAT
    files: dict[str, str] = field(default_factory=dict)
    carried: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Record":
        path = folder / RECORD
        if not path.exists():
            return cls()
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] <= FORMAT:
                return cls(stored["format"], {**stored["files"]}, {**stored.get("carried", {})})
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedRecord(path) from error
        raise ValueError(
            f"{folder} was set up by a later nplearn: upgrade, or choose another folder"
        )

    def write(self, folder: Path) -> None:
        replace_whole(folder / RECORD, json.dumps(asdict(self), indent=1))


def replace_whole(path: Path, text: str) -> None:
    """Write a file so that an interruption leaves the old one or the new one, never half."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.tmp")
    draft.write_bytes(text.encode())
    draft.replace(path)


def course_folder(inside: Path) -> Path | None:
    """The course folder that is this folder or holds it, if there is one."""
    return next((path for path in (inside, *inside.parents) if (path / RECORD).exists()), None)
