"""The propensity score P(D = 1 | Z, W), and how far it reaches."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from nplearn.additive.concurvity import refuse_exact
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.model import Model
from nplearn.additive.smooth_backfitting import fit_smoothly
from nplearn.core.arrays import Array, Data
from nplearn.core.cautions import check_option
from nplearn.core.sample import Sample, read_sample
from nplearn.generated.stages import Regression, Stages, few_columns, interacts, layout
from nplearn.generated.strength import Strength, checked_strength

PROPENSITY = "propensity"
KINDS = ("nonparametric", "additive", "kernel", "probit")
LARGEST_INDEX = 4.0  # a probability within 0.00003 of 0 or 1 is as good as certain
LEAST_ROWS = 100


def _working(model: Model, index: Array) -> tuple[Model, float]:
    """One step of Fisher scoring: a weighted regression, and its error variance."""
    sample, index = model.sample, np.clip(index, -LARGEST_INDEX, LARGEST_INDEX)
    p, density = special.ndtr(index), np.exp(-(index**2) / 2) / np.sqrt(2 * np.pi)
    weights = sample.weights * density**2 / (p * (1 - p))
    working = replace(sample, y=index + (sample.y - p) / density, weights=weights / weights.mean())
    return model.on(
        replace(working, response=f"probit index of {sample.response}")
    ), 1 / weights.mean()


def _score(model: Model, index: Array, bandwidth: Any, tolerance: float, steps: int) -> AdditiveFit:
    """Local scoring: refit the working regression until the probabilities settle."""
    for _ in range(steps):
        working, variance = _working(model, index)
        fit = fit_smoothly(working, bandwidth, variance=variance)
        change, index = (np.abs(special.ndtr(fit.fitted) - special.ndtr(index)).mean(), fit.fitted)
        if change < tolerance:
            break
    return fit


def probit(model: Model, stages: Stages) -> AdditiveFit:
    """P = Φ(an additive index). With no smooth term this is the ordinary probit."""
    fit = _score(
        Model(model.sample, ()),
        np.zeros(len(model.sample)),
        "auto",
        1e-3 if model.terms else 1e-9,
        40,
    )
    if model.terms:
        bandwidth = stages.bandwidth("first")
        if isinstance(bandwidth, str):
            bandwidth = _score(model, fit.fitted, "auto", 1e-3, 3).bandwidth
        # From a consistent start two steps do as well as many, and the bootstrap needs speed.
        fit = _score(model, fit.fitted, bandwidth, 1e-3, 2 if stages.is_twin else 12)
    stages.note("first", fit.solution.smoothers)
    return fit


@dataclass(frozen=True)
class Participation:
    """The specification of the first stage. In the sample, column 0 is D."""

    kind: str  # "additive", "kernel", "probit" or "given"
    linear: tuple[str, ...]

    def model(self, sample: Sample) -> Model:
        exogenous = sample.select(sample.roles["instruments"] + sample.roles["covariates"])
        exogenous = exogenous.explaining(sample.X[:, 0], sample.names[0])
        return Model(exogenous, ()) if self.kind == "probit" else layout(exogenous, self.linear)

    def facts(self, support: tuple[float, float], tolerance: float) -> dict[str, str]:
        """The summary's lines on the first stage and the propensities that it reaches."""
        return {
            "first stage": "additive probit" if self.kind == "additive" else self.kind,
            "support": "[{:.2f}, {:.2f}]".format(*support),
            "tolerance": f"within {tolerance:g} of 0 or 1",
        }

    def generate(self, sample: Sample, stages: Stages) -> tuple[Regression | None, Array]:
        """The first stage, and the propensity."""
        if self.kind == "given":
            return None, sample.X[:, sample.roles["given"][0]]
        model = self.model(sample)
        if self.kind == "kernel":
            first = stages.regress("first", model, "kernel")
            p = np.clip(first.fitted, 0, 1)
        else:
            first = probit(model, stages)
            p = special.ndtr(first.fitted)
        if (
            np.mean(np.abs(model.sample.y - p) > 0.5) < 0.005
            and np.mean((p > 0.1) & (p < 0.9)) < 0.05
        ):
            raise ValueError(
                f"{model.sample.names} predict {sample.names[0]!r} perfectly, so no one is on the "
                "margin and nothing is identified"
            )
        return first, p


def read_participation(
    role: str,
    inputs: dict[str, Data],
    y: Data,
    propensity: Any,
    linear: Any,
    first_bandwidth: Any,
    **sampling: Any,
) -> tuple[Sample, Participation, Strength]:
    """Check the data and the instruments. ``role`` names the argument that holds D."""
    named = isinstance(propensity, str)
    if named:
        check_option("propensity", propensity, KINDS)
    given = (
        None
        if named
        else propensity.rename("given propensity")
        if hasattr(propensity, "rename")
        else propensity
    )
    sample = read_sample(inputs | {"given": given}, y, least=LEAST_ROWS, **sampling)
    if sample.roles[role] != [0] or sample.columns[0].levels != (0, 1):
        raise ValueError(f"{role} must be one column of 0 and 1, or False and True")
    if min(sample.X[:, 0].sum(), (1 - sample.X[:, 0]).sum()) < 20:
        raise ValueError(f"too few rows: {sample.names[0]!r} needs at least 20 zeros and 20 ones")
    for j in sample.roles["given"]:
        if sample.X[:, j].min() < 0 or sample.X[:, j].max() > 1 or sample.columns[j].levels:
            raise ValueError(
                "propensity must hold more than two distinct probabilities, from 0 to 1"
            )
    if (
        (not named or propensity == "probit")
        and not isinstance(first_bandwidth, str)
        and len(np.atleast_1d(first_bandwidth))
    ):
        raise ValueError("first_bandwidth does not apply to a probit or a given propensity")
    strength = checked_strength(sample, sample.X[:, 0], sample.names[0])
    names = tuple(sample.names[j] for j in sample.positions(linear))
    participation = Participation(propensity if named else "given", names)
    model = participation.model(sample)
    model.check_size()
    refuse_exact(model)
    if np.prod([len(column.levels) or np.inf for column in model.sample.columns]) <= 2:
        raise ValueError(
            f"the only instrument, {model.sample.names[0]!r}, is binary, so the propensity takes "
            "two values and traces no curve. It identifies one LATE, which 2SLS estimates"
        )
    if participation.kind == "nonparametric":
        joint = few_columns(model) and interacts(_working(model, probit(model, Stages()).fitted)[0])
        participation = replace(participation, kind="kernel" if joint else "additive")
    return sample, participation, strength


def reach(p: Array, tolerance: float) -> tuple[float, float]:
    """The range of the propensity less its five most extreme values at each end.

    An end within ``tolerance`` of 0 or 1 counts as reaching it.
    """
    cut = max(5, len(p) // 500)
    low, high = np.partition(p, [cut, -1 - cut])[[cut, -1 - cut]]
    return 0.0 if low <= tolerance else float(low), 1.0 if high >= 1 - tolerance else float(high)
