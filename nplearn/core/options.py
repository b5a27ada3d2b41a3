"""The values of the options that several estimators share, so that they mean the same in each."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from numpy.typing import ArrayLike

Missing = Literal["raise", "drop"]
KernelName = Literal["gaussian", "epanechnikov", "biweight"]
DiscreteKernel = Literal["li-racine", "aitchison-aitken"]
Normalisation = Literal["external", "internal"]
Degree = int | Literal["auto"]
FirstStageKind = Literal["auto", "additive", "kernel", "linear"]
Band = Literal["pointwise", "uniform", None]
ControlKind = Literal["auto", "residual", "rank"]
PropensityKind = Literal["nonparametric", "additive", "kernel", "probit"]
BandwidthRule = Literal["auto", "cv", "plugin", "rule"]

Key = str | int  # a column's name, or its position
Keys = Key | Iterable[Key]
Pairs = Iterable[tuple[Key, Key]]
# One bandwidth, one for each column in order or by name, or the ``Bandwidth`` of an earlier fit.
Bandwidths = ArrayLike | Mapping[Any, float]
AutoBandwidths = Literal["auto"] | Bandwidths
