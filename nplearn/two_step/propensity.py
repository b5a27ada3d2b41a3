"""The propensity score P(D = 1 | Z, W), and the reading of the data that it needs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from nplearn.additive.concurvity import refuse_exact
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.scoring import scoring_step
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array, Data
from nplearn.core.cautions import IdentificationWarning, check_option, warn
from nplearn.core.frames import align, one_column, renamed
from nplearn.core.influence import Influence
from nplearn.core.inputs import refuse_repeats
from nplearn.core.options import Missing, PropensityKind
from nplearn.core.sample import Sample, read_sample
from nplearn.two_step.defaults import few_columns, interacts
from nplearn.two_step.first_stage import FirstStage, covariate_part, first_terms, own_share
from nplearn.two_step.probit import BOUNDED_PROBIT, LARGEST_INDEX, additive_probit, linear_probit
from nplearn.two_step.series_regression import covariate_span
from nplearn.two_step.stages import Regression, Stages, Tuner
from nplearn.two_step.strength import Strength, checked_instruments
from nplearn.two_step.units import RowErrors

PROPENSITY = "propensity"
Role = Literal["treated", "selected"]  # the argument that holds D
LEAST_BINARY_ROWS = 100  # a binary response says so little that fewer cannot support a curve


@dataclass(frozen=True, eq=False)
class Propensity:
    """A first stage for D. Its fitted probability is Φ of the sum of its two indices.

    ``left_out`` is the same but for many instruments, when each row is left out of its own fit.
    """

    first: FirstStage
    left_out: Array
    margin: Array | float = 0.0  # how much of an extreme value is then likely to be noise

    @property
    def values(self) -> Array:
        return self.first.generated

    @property
    def unmoved(self) -> Array:
        """Each row's propensity had its instruments been average."""
        return special.ndtr(self.first.covariate_index)

    def at(self, instrument_index: Array) -> Array:
        """Each row's propensity, with a column for each of some values of the instruments' part."""
        return special.ndtr(self.first.covariate_index[:, None] + instrument_index)

    def influence(self, per_row: RowErrors) -> Influence:
        """The error of each row's propensity."""
        fitted = self.first.influence(per_row)
        if not isinstance(self.first.fit, AdditiveFit):
            return fitted
        index = special.ndtri(self.left_out)  # a probit's errors are on the scale of its index
        return BOUNDED_PROBIT.slope(index) * fitted


def _refuse_separation(terms: Terms, p: Array) -> None:
    mistaken, unsure = np.abs(terms.sample.y - p) > 0.5, (p > 0.1) & (p < 0.9)
    if mistaken.mean() < 0.005 and unsure.mean() < 0.05:
        raise ValueError(
            f"{terms.sample.names} predict {terms.sample.response!r} perfectly, so no one is on "
            "the margin and nothing is identified"
        )


def _as_index(p: Array) -> Array:
    return special.ndtri(p).clip(-LARGEST_INDEX, LARGEST_INDEX)


@dataclass(frozen=True)
class Participation:
    """The specification of the first stage. In the sample, column 0 is D."""

    kind: PropensityKind | Literal["given"]
    linear: tuple[str, ...]

    def terms(self, sample: Sample) -> Terms:
        straight = tuple(sample.names) if self.kind == "probit" else self.linear
        return first_terms(sample, sample.X[:, 0], sample.names[0], straight)

    def facts(self, support: tuple[float, float], tolerance: float) -> dict[str, str]:
        """The summary's lines on the first stage and the propensities that it reaches."""
        return {
            "first stage": "additive probit" if self.kind == "additive" else self.kind,
            "support": "[{:.2f}, {:.2f}]".format(*support),
            "tolerance": f"within {tolerance:g} of 0 or 1",
        }

    def probit(self, sample: Sample, stages: Stages) -> AdditiveFit:
        return stages.once(sample, lambda: additive_probit(self.terms(sample), stages))

    def _fit(self, sample: Sample, stages: Stages) -> tuple[Regression | None, Array]:
        if self.kind == "given":
            return None, sample.X[:, sample.roles["given"][0]]
        terms = self.terms(sample)
        fit: Regression
        if self.kind == "kernel":
            fit = stages.first_stage("first", terms, "kernel")
            p = np.clip(fit.fitted, 0, 1)
        else:
            fit = self.probit(sample, stages)
            p = special.ndtr(fit.fitted)
        stages.choose("not separated", partial(_refuse_separation, terms, p))
        return fit, p

    def generate(self, sample: Sample, stages: Stages) -> Propensity:
        """The first stage, and the propensity."""
        fit, p = self._fit(sample, stages)
        D, index = sample.X[:, 0], fit.fitted if isinstance(fit, AdditiveFit) else _as_index(p)
        covariates = covariate_part(sample, fit, index)
        covariates = covariates + sample.mean(index - covariates)
        moved, covariates = (
            index - covariates,
            covariates.clip(-2 * LARGEST_INDEX, 2 * LARGEST_INDEX),
        )
        span = covariate_span(sample, self.linear, covariates)
        first = FirstStage(fit, p, covariates, moved, span)
        if fit is None or not stages.is_automatic("first", "second"):
            return Propensity(first, p)
        if not (share := own_share(sample, fit)).any():
            return Propensity(first, p)
        # The first stage's noise would flatten any curve in the propensity. Once each row is
        # left out, a probit on the two parts shrinks the instruments' part by just enough.
        left_out = np.clip(p - share * (D - p), np.minimum(p, 0.01), np.maximum(p, 0.99))
        moved = moved + _as_index(left_out) - _as_index(p)
        B = np.column_stack([np.ones(len(p)), covariates, moved])
        slopes = linear_probit(B, D, sample.weights, np.array([0.0, 1.0, 1.0]))[0]
        # The extremes of twenty or more estimates overshoot by about 1.5 standard errors.
        margin = 1.5 * min(share.sum() / 20, 1) * np.sqrt(share * p * (1 - p))
        return Propensity(first, special.ndtr(B @ slopes), margin)


def _uninformative(sample: Sample, role: Role) -> tuple[Array, str] | None:
    """The rows of a covariate's level in which the model can learn nothing, and why."""
    D, Z = sample.X[:, 0], sample.X[:, sample.roles["instruments"]]
    for j in sample.roles["covariates"]:
        for code, level in enumerate(sample.columns[j].levels):
            rows, where = sample.X[:, j] == code, f"{sample.names[j]} = {level}"
            ones, zeros = int(D[rows].sum()), int((1 - D[rows]).sum())
            if role == "selected" and not ones:
                return rows, f"no row with {where} is selected"
            if role == "treated" and min(ones, zeros) < 2:
                return rows, f"of the rows with {where}, {ones} are treated and {zeros} are not"
            if role == "treated" and Z.size and not np.ptp(Z[rows], axis=0).any():
                return rows, f"the instruments do not vary among the rows with {where}"
    return None


@dataclass(frozen=True, eq=False)
class LeftOut:
    """The sample as it was read, the rows of it that are kept, and why the others are not."""

    whole: Sample
    kept: Array
    reasons: tuple[str, ...]

    @property
    def facts(self) -> dict[str, Any]:
        return {"rows left out": int((~self.kept).sum())} if self.reasons else {}

    @property
    def notes(self) -> list[str]:
        if not self.reasons:
            return []
        more = f", and likewise for {len(self.reasons) - 3} more" if len(self.reasons) > 3 else ""
        return [
            f"{(~self.kept).sum()} rows are left out of every estimate, as the data say nothing "
            f"about them: {'; '.join(self.reasons[:3])}{more}."
        ]

    def restore(self, p: Array) -> Array:
        """A propensity for every row that was read. One that is left out gets its own D."""
        whole = np.empty(len(self.kept))
        whole[self.kept], whole[~self.kept] = p, self.whole.X[~self.kept, 0]
        return whole


def _leave_out(sample: Sample, role: Role) -> tuple[Sample, LeftOut]:
    """The sample without the levels that would put an unidentified part into its averages."""
    whole, kept, reasons = sample, np.ones(len(sample), bool), []
    while found := _uninformative(sample, role):
        rows, reason = found
        reasons.append(reason)
        if (~rows).sum() < LEAST_BINARY_ROWS:
            raise ValueError(f"nothing is identified: {'; '.join(reasons[:3])}")
        kept[np.flatnonzero(kept)[rows]] = False
        sample = sample.take(~rows).without_unused_levels()
    left_out = LeftOut(whole, kept, tuple(reasons))
    for note in left_out.notes:
        warn(note.rstrip("."), IdentificationWarning)
    return sample, left_out


def _check_indicator(frame: pd.DataFrame, role: Role) -> pd.Series:
    """The column D, which must be checked before it is used to say where y may be missing."""
    D = one_column(frame, role)
    values = sorted(D.dropna().drop_duplicates().tolist(), key=str)
    if not set(values) <= {0, 1}:
        raise ValueError(
            f"{role} must be one column of 0 and 1, or False and True, but {D.name!r} holds "
            f"{', '.join(map(repr, values[:4]))}{', ...' if len(values) > 4 else ''}. "
            f"Pass a comparison, such as column == {values[-1]!r}"
        )
    # A categorical might list 1 before 0, and so swap them.
    return D.astype(float) if isinstance(D.dtype, pd.CategoricalDtype) else D


def _read(
    role: Role, inputs: dict[str, Data], y: Data, missing: Missing, **sampling: Data
) -> Sample:
    """The sample, with D as column 0. The y of a row that is not selected is never looked at."""
    frames = align(inputs | {"y": y} | sampling)
    frames[role] = D = _check_indicator(frames[role], role).to_frame()
    if role == "selected":
        refuse_repeats(frames, list(inputs))
        outcome = one_column(frames["y"], "y")
        if outcome.dtype.kind != "f":
            outcome = outcome.astype(object)
        frames["y"] = outcome.mask((D.iloc[:, 0] == 0).fillna(False), 0).infer_objects().to_frame()
    regressors = {name: frames.get(name) for name in inputs}
    given: dict[str, Data] = {name: frames.get(name) for name in sampling}
    sample = read_sample(regressors, frames["y"], missing=missing, least=LEAST_BINARY_ROWS, **given)
    roles = {"covariates" if name == "X" else name: own for name, own in sample.roles.items()}
    return replace(sample, roles=roles)


def read_participation(
    role: Role,
    inputs: dict[str, Data],
    y: Data,
    propensity: Any,
    linear: Any,
    tuner: Tuner,
    **sampling: Any,
) -> tuple[Sample, Participation, Strength, LeftOut]:
    """Check the data and the instruments. ``role`` names the argument that holds D."""
    named, first_bandwidth = isinstance(propensity, str), tuner.given["first"]
    if named:
        check_option("propensity", propensity, PropensityKind)
    given = None if named else renamed(propensity, "propensity", "given propensity")
    sample = _read(role, inputs | {"given": given}, y, **sampling)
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
    sample, left_out = _leave_out(sample, role)
    names = tuple(sample.names[j] for j in sample.positions(linear))
    # An ordinary probit is fitted as it was asked for, on every instrument.
    may_drop = named and propensity != "probit" and tuner.is_automatic("first", "second")
    # From a binary instrument an automatic fit reports the compliers' effect, and no curve.
    sample, strength = checked_instruments(sample, 0, may_drop, role == "selected" or not may_drop)
    participation = Participation(propensity if named else "given", names)
    terms = participation.terms(sample)
    terms.check_size()
    refuse_exact(terms)
    values = np.prod([len(column.levels) or np.inf for column in terms.sample.columns])
    if values <= 2 and role == "selected":
        raise ValueError(
            f"the only instrument{' that matters' if strength.unused else ''}, "
            f"{terms.sample.names[0]!r}, is binary, so the propensity takes "
            "two values and traces no curve"
        )
    if participation.kind == "nonparametric":
        # The test is of the automatic fit. That is the model's own, unless a bandwidth was given.
        stages = tuner if isinstance(first_bandwidth, str) else Tuner({})
        joint = few_columns(terms) and interacts(
            scoring_step(BOUNDED_PROBIT, terms, participation.probit(sample, stages).fitted).terms
        )
        participation = replace(participation, kind="kernel" if joint else "additive")
    return sample, participation, strength, left_out
