"""The values of the options that several estimators share, so that they mean the same in each."""

from typing import Literal

Missing = Literal["raise", "drop"]
KernelName = Literal["gaussian", "epanechnikov", "biweight"]
DiscreteKernel = Literal["li-racine", "aitchison-aitken"]
Normalisation = Literal["external", "internal"]
Degree = int | Literal["auto"]
FirstStageKind = Literal["auto", "additive", "kernel", "linear"]
Band = Literal["pointwise", "uniform", None]
