"""The margins that the instruments reach, and averages of the MTE over ranges of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nplearn.core.arrays import Array, Function
from nplearn.core.columns import Column
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.estimate import Estimate
from nplearn.core.spread import Spread
from nplearn.two_step.local_iv import Margins
from nplearn.two_step.reach import WIDEST_GAP, jumps, reach
from nplearn.two_step.refits import Refits
from nplearn.two_step.surface import range_near

Limits = Callable[[Array], tuple[Any, Any]]  # from propensities to each row's range of V
RESISTANCE = Column("resistance to treatment")


def between(low: float, high: float, p: Array) -> tuple[Any, Any]:
    return low, high


def _treated(p: Array) -> tuple[Any, Any]:
    return 0.0, p


def _untreated(p: Array) -> tuple[Any, Any]:
    return p, 1.0


NAMED: dict[str, Limits] = {"ate": partial(between, 0, 1), "att": _treated, "atu": _untreated}


def moved_by(policy: Function, p: Array) -> tuple[Any, Any]:
    moved = np.asarray(policy(p.copy()), dtype=float)
    if moved.shape != p.shape or not ((moved >= 0) & (moved <= 1)).all():
        raise ValueError("policy must return a probability from 0 to 1 for each propensity")
    if abs(np.mean(moved - p)) < 1e-8:
        raise ValueError(
            "the policy does not change the share treated, "
            "so its effect per person moved is undefined"
        )
    return p, moved


def _effect(limits: Limits, solved: Margins) -> float:
    return solved.effect(*limits(solved.generated))


def _support(solved: Margins, tolerance: float, values: dict[str, float]) -> Domain:
    """The margins that the instruments reach, given the joint covariate if there is one."""
    low, high = reach(solved.propensity, tolerance)
    if (ends := jumps(solved.sample, solved.propensity)) is not None:
        return Domain.nowhere(
            "the instruments move each propensity only by a leap, on average from {:.2f} to "
            "{:.2f}".format(*solved.sample.mean(ends))
        )
    if not low < high:
        return Domain.nowhere("the propensity varies no more than the first stage's own noise")
    if solved.joint:
        z = np.array([[values[solved.joint]]]) if solved.joint in values else solved.groups[0]
        least, most = range_near(
            z, solved.sample.X[:, solved.sample.positions(solved.joint)], solved.generated
        )
        low = max(low, least.max() if least.max() > tolerance else 0)
        high = min(high, most.min() if most.min() < 1 - tolerance else 1)
    if not low < high:
        return Domain.nowhere(f"no propensity is reached at every {solved.joint!r}")
    # Across a gap the mean of the MTE is identified, but not its shape.
    p = np.sort(np.clip(solved.propensity.left_out, low, high))
    gaps = np.column_stack([p[:-1], p[1:]])[np.diff(p) > WIDEST_GAP]
    reason = f"the propensity covers only [{low:.2f}, {high:.2f}]"
    reason += "".join(f", less ({start:.2f}, {stop:.2f})" for start, stop in gaps)
    return Domain(np.array([low]), np.array([high]), gaps, reason=reason)


def mte_curve(refits: Refits, tolerance: float, values: dict[str, float]) -> Curve:
    domain, label = (_support(refits.solved, tolerance, values), f"MTE on {refits.sample.response}")
    return refits.curve(
        partial(Margins.mte, values=values),
        (RESISTANCE,),
        domain,
        label,
        refits.solved.generated[:, None],
    )


def _moved_by_the_leap(solved: Margins) -> float:
    parts = solved.propensity.first.instrument_index
    low, high = solved.propensity.at(np.array([parts.min(), parts.max()])).T
    return solved.effect(low, high)


def _why_unidentified(refits: Refits, mte: Curve, tolerance: float, limits: Limits) -> str | None:
    """None if nearly all the weight of an average lies on margins that the instruments reach."""
    solved = refits.solved
    low, high = np.broadcast_arrays(*limits(solved.generated), refits.sample.y)[:2]
    widths = np.abs(high - low)
    if (ends := jumps(solved.sample, solved.propensity)) is None:
        inside = np.abs(np.clip(high, *mte.support) - np.clip(low, *mte.support))
    else:
        # An average across a leap is known only from one propensity that a row can have to another.
        possible = np.column_stack([ends, solved.generated])
        missed = [np.abs(limit[:, None] - possible).min(axis=1) for limit in (low, high)]
        inside = widths * (np.maximum(*missed) <= tolerance)
    share = np.nan_to_num(inside.sum() / widths.sum())
    return None if share >= 0.99 else f"{mte.domain.reason}, which holds {share:.0%} of its weight"


def average_effect(
    refits: Refits, mte: Curve, tolerance: float, limits: Limits, label: str
) -> Estimate:
    """The effect over each row's range of V."""
    reason = _why_unidentified(refits, mte, tolerance, limits)
    return refits.estimate(partial(_effect, limits), label, reason)


def cumulative_effect(refits: Refits) -> Curve:
    """The curve whose refits give every LATE its standard error."""
    domain, p = Domain(np.zeros(1), np.ones(1)), refits.solved.generated[:, None]
    return refits.curve(Margins.cumulative, (RESISTANCE,), domain, "cumulative effect", p)


def _slope_between(refits: Refits, low: float, high: float) -> Spread:
    ends = cumulative_effect(refits).spread(np.array([[low], [high]], dtype=float))
    slope = ends.combined(np.array([[-1, 1]]) / (high - low))
    return replace(slope, df=refits.scheme.df())


def local_effect(refits: Refits, mte: Curve, tolerance: float, low: float, high: float) -> Estimate:
    """The LATE between two margins."""
    reason = _why_unidentified(refits, mte, tolerance, partial(between, low, high))
    value = np.nan if reason else refits.solved.effect(low, high)
    spread = partial(_slope_between, refits, low, high)
    return Estimate(value, f"LATE({low:g}, {high:g})", spread, reason)


def _effect_of_policy(policy: Function, solved: Margins) -> float:
    # A policy that is valid for the fitted propensities may take those of a refit past 0 or 1.
    p = solved.generated
    return solved.effect(p, np.clip(np.asarray(policy(p.copy()), dtype=float), 0, 1))


def effect_of_policy(refits: Refits, mte: Curve, tolerance: float, policy: Function) -> Estimate:
    """The effect per person whom the policy brings into treatment."""
    target, label = partial(_effect_of_policy, policy), "policy effect"
    if reason := _why_unidentified(refits, mte, tolerance, partial(moved_by, policy)):
        return refits.estimate(target, label, reason)
    return refits.estimate_apart(target, label)


def effect_on_support(refits: Refits, mte: Curve, tolerance: float, label: str) -> Estimate:
    """The mean of the MTE over its support; after a leap, the effect on those whom it moves."""
    if jumps(refits.sample, refits.solved.propensity) is not None:
        return refits.estimate(_moved_by_the_leap, label)
    return average_effect(refits, mte, tolerance, partial(between, *mte.support), label)
