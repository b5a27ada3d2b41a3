"""Time a peer that is written for Python. It takes the same arguments as peers.R."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def pygam(data, X):
    from pygam import LinearGAM

    LinearGAM().gridsearch(X.to_numpy(), data.y.to_numpy(), progress=False)


def mgcv_rust(data, X):
    from mgcv_rust import Gam

    Gam().fit(X, data.y)


def pyfixest(data, X):
    from pyfixest import feols

    feols(f"y ~ {' + '.join(X)} | worker + firm", data)


task, source, names, result = sys.argv[1:]
fit, columns = {"gridsearch": pygam, "Gam": mgcv_rust, "feols": pyfixest}[task], names.split(",")
data = pd.DataFrame(np.fromfile(source).reshape(len(columns), -1).T, columns=columns)
X, times = data.filter(regex="^x"), []
while len(times) < 4 and sum(times) < 15:  # the first run also loads the package
    began = time.perf_counter()
    fit(data, X)
    times.append(time.perf_counter() - began)
Path(result).write_text(f"seconds\n{min(times)}\n")
