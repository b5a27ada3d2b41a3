"""Start ``nplearn lab`` as a user would, in a home folder of its own."""

import os
import re
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path


def unpack_format_1(home):
    """Put there the course folders that version 0.1.0 wrote."""
    with tarfile.open(Path(__file__).parent / "course" / "format-1.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(home)


@contextmanager
def running_lab(program, home, *arguments):
    """Yields the address with its token, and what was printed before it."""
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("JUPYTER", "XDG_", "MPLBACKEND"))
    }
    command = [program, "lab", *arguments, "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    with open(home / "lab.log", "w") as log:
        process = subprocess.Popen(
            command, cwd=home, env=inherited | {"HOME": str(home)}, stdout=log, stderr=log
        )
    try:
        for _ in range(600):
            printed = (home / "lab.log").read_text()
            if address := re.search(r"http://127\.0\.0\.1:\d+/\S*token=\w+", printed):
                break
            try:
                process.wait(0.2)
            except subprocess.TimeoutExpired:
                continue
            break
        assert address, printed
        yield address[0], printed
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:  # Jupyter waits for a kernel that is still starting
            process.kill()
            process.wait()
