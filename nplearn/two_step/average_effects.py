"""The margins that the instruments reach, and averages of the MTE over ranges of them."""

from functools import partial
from typing import Any

import numpy as np

from nplearn.core.arrays import Array, Function
from nplearn.core.columns import Column
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.estimate import Estimate
from nplearn.two_step.inference import Inference, Target
from nplearn.two_step.margins import Limits, Margins
from nplearn.two_step.propensity_range import WIDEST_GAP, jumps, propensity_range
from nplearn.two_step.surface import range_near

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


def _support(model: Margins, tolerance: float, values: dict[str, float]) -> Domain:
    """The margins that the instruments reach, given the joint covariate if there is one."""
    low, high = propensity_range(model.propensity, tolerance)
    if (ends := jumps(model.sample, model.propensity)) is not None:
        return Domain.nowhere(
            "the instruments move each propensity only by a leap, on average from {:.2f} to "
            "{:.2f}".format(*model.sample.mean(ends))
        )
    if not low < high:
        return Domain.nowhere("the propensity varies no more than the first stage's own noise")
    if model.joint:
        z = np.array([[values[model.joint]]]) if model.joint in values else model.groups.z
        least, most = range_near(
            z, model.sample.X[:, model.sample.positions(model.joint)], model.generated
        )
        low = max(low, least.max() if least.max() > tolerance else 0)
        high = min(high, most.min() if most.min() < 1 - tolerance else 1)
    if not low < high:
        return Domain.nowhere(f"no propensity is reached at every {model.joint!r}")
    # Across a gap the mean of the MTE is identified, but not its shape.
    p = np.sort(np.clip(model.propensity.left_out, low, high))
    gaps = np.column_stack([p[:-1], p[1:]])[np.diff(p) > WIDEST_GAP]
    reason = f"the propensity covers only [{low:.2f}, {high:.2f}]"
    reason += "".join(f", less ({start:.2f}, {stop:.2f})" for start, stop in gaps)
    return Domain(np.array([low]), np.array([high]), gaps, reason=reason)


def mte_curve(inference: Inference, tolerance: float, values: dict[str, float]) -> Curve:
    domain, label = (
        _support(inference.model, tolerance, values),
        f"MTE on {inference.sample.response}",
    )
    return inference.curve(
        Target("averaged", {"values": values}),
        (RESISTANCE,),
        domain,
        label,
        inference.model.generated[:, None],
    )


def _why_unidentified(
    inference: Inference, mte: Curve, tolerance: float, limits: Limits
) -> str | None:
    """None if nearly all the weight of an average lies on margins that the instruments reach."""
    model = inference.model
    low, high = np.broadcast_arrays(*limits(model.generated), inference.sample.y)[:2]
    widths = np.abs(high - low)
    if (ends := jumps(model.sample, model.propensity)) is None:
        inside = np.abs(np.clip(high, *mte.support) - np.clip(low, *mte.support))
    else:
        # An average across a leap is known only from one propensity that a row can have to another.
        possible = np.column_stack([ends, model.generated])
        missed = [np.abs(limit[:, None] - possible).min(axis=1) for limit in (low, high)]
        inside = widths * (np.maximum(*missed) <= tolerance)
    share = np.nan_to_num(inside.sum() / widths.sum())
    if share >= 0.99:
        return None
    lost = "all" if share < 0.005 else f"{1 - share:.0%}"
    return f"{mte.domain.reason}, and {lost} of the weight lies on other margins"


def average_effect(
    inference: Inference, mte: Curve, tolerance: float, limits: Limits, label: str
) -> Estimate:
    """The effect over each row's range of V."""
    reason = _why_unidentified(inference, mte, tolerance, limits)
    return inference.estimate(Target("effect", {"limits": limits}), label, reason)


def _kept_in_range(policy: Function, p: Array) -> tuple[Any, Any]:
    # A policy that is valid for the fitted propensities may take others past 0 or 1.
    moved = np.asarray(policy(p.copy()), dtype=float)
    if np.isnan(moved).any():
        raise ValueError("for an interval, policy must return a number at any propensities")
    return p, moved.clip(0, 1)


def effect_of_policy(
    inference: Inference, mte: Curve, tolerance: float, policy: Function
) -> Estimate:
    """The effect per person whom the policy brings into treatment."""
    reason = _why_unidentified(inference, mte, tolerance, partial(moved_by, policy))
    target = Target("effect", {"limits": partial(_kept_in_range, policy)})
    return inference.estimate(target, "policy effect", reason)


def effect_on_support(inference: Inference, mte: Curve, tolerance: float, label: str) -> Estimate:
    """The mean of the MTE over its support; after a leap, the effect on those whom it moves."""
    if jumps(inference.sample, inference.model.propensity) is not None:
        return inference.estimate(Target("effect_of_the_leap"), label)
    return average_effect(inference, mte, tolerance, partial(between, *mte.support), label)
