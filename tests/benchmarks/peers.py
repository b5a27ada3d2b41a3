"""Run the other packages on the same data, each in its own process."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
# uv gives each of these an environment of its own, as pyGAM needs an older scipy.
ISOLATED = ["uv", "run", "--quiet", "--no-project", "--isolated", "--with", "pandas", "--with"]
PYTHON = {peer: [*ISOLATED, peer, "python"] for peer in ("pyGAM", "mgcv-rust", "pyfixest")}
PROBES = {
    "mgcv": ["Rscript", "-e", "library(mgcv)"],
    "KernSmooth": ["Rscript", "-e", "library(KernSmooth)"],
} | {peer: [*python, "-c", "import pandas"] for peer, python in PYTHON.items()}


@cache
def installed(peer):
    command = PROBES[peer]
    return (
        bool(shutil.which(command[0]))
        and subprocess.run(command, capture_output=True).returncode == 0
    )


def missing():
    return [peer for peer in PROBES if not installed(peer)]


def run(peer, task, data):
    """The table that the peer's script writes, or None if the peer is not installed."""
    if not installed(peer):
        return None
    program = ["Rscript", HERE / "peers.R"]
    if peer in PYTHON:
        program = [*PYTHON[peer], HERE / "python_peers.py"]
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "data.bin"), Path(folder, "result.csv")
        data.to_numpy(float).T.tofile(source)
        subprocess.run(
            [*program, task, source, ",".join(data), result], check=True, stdout=subprocess.DEVNULL
        )
        return pd.read_csv(result)
