"""Probit regressions: on given columns, or by local scoring with an additive index."""

from dataclasses import replace

import numpy as np
from scipy import special

from nplearn.additive.fit import AdditiveFit
from nplearn.additive.model import Model
from nplearn.additive.smooth_backfitting import fit_smoothly
from nplearn.core.arrays import Array
from nplearn.two_step.stages import Stages

LARGEST_INDEX = 4.0  # a probability within 0.00003 of 0 or 1 is as good as certain
LONGEST_STEP = 10.0


def linear_probit(B: Array, outcome: Array, weights: Array, start: Array) -> tuple[Array, Array]:
    """The coefficients, and their covariance, of columns B of about unit size.

    A slight ridge keeps them finite if some combination predicts the outcome perfectly.
    The steps are Newton's. Scoring gives a very unlikely outcome almost no weight, so with a
    long-tailed column it can overshoot back and forth for ever.
    """
    coefficients, ridge, sign = start, 1e-3 * np.eye(B.shape[1]), 2.0 * outcome - 1
    for _ in range(30):
        agreement = sign * (B @ coefficients)
        mills = np.sqrt(2 / np.pi) / special.erfcx(-agreement / np.sqrt(2))  # φ / Φ
        covariance = np.linalg.inv((B.T * (weights * mills * (mills + agreement))) @ B + ridge)
        change = covariance @ (B.T @ (weights * sign * mills) - ridge @ coefficients)
        coefficients = coefficients + change / max(1, np.abs(change).max())
        if np.abs(change).max() < 0.02:  # the next step would be about the square of this
            break
    return coefficients, covariance


def working_model(model: Model, index: Array) -> tuple[Model, float]:
    """One step of scoring as a weighted regression, and the variance of its errors."""
    sample = model.sample
    near = np.clip(index, -LARGEST_INDEX, LARGEST_INDEX)
    p, density = special.ndtr(near), np.exp(-(near**2) / 2) / np.sqrt(2 * np.pi)
    step, information = (sample.y - p) / density, density**2 / (p * (1 - p))
    if model.terms:
        # A very unlikely outcome asks for a step of thousands, which a smoother would follow
        # where data are thin. A shorter step with more weight has the same solution.
        damping = np.maximum(np.abs(step) / LONGEST_STEP, 1)
        step, information = step / damping, information * damping
    weights = sample.weights * information
    working = replace(
        sample,
        y=near + step,
        weights=weights / weights.mean(),
        response=f"probit index of {sample.response}",
    )
    return model.on(working), 1 / weights.mean()


def _score(
    model: Model, index: Array, bandwidth: object, tolerance: float, steps: int
) -> AdditiveFit:
    """Local scoring: refit the working regression until the probabilities settle."""
    for _ in range(steps):
        working, variance = working_model(model, index)
        fit = fit_smoothly(working, bandwidth, variance=variance)
        change, index = (np.abs(special.ndtr(fit.fitted) - special.ndtr(index)).mean(), fit.fitted)
        if change < tolerance:
            break
    return fit


def additive_probit(model: Model, stages: Stages) -> AdditiveFit:
    """P = Φ(an additive index). With no smooth term this is the ordinary probit."""
    bandwidth = stages.bandwidth("first")
    if stages.is_draw:
        # A draw differs little from the whole sample, so from that fit two steps do as well
        # as many. A fixed number also keeps the draws free of a stopping rule's jumps.
        return _score(model, stages.choices["probit index"], bandwidth, 0, 2)
    straight = Model(model.sample, ())
    fit = _score(straight, np.zeros(len(model.sample)), "auto", 1e-3 if model.terms else 1e-9, 40)
    if model.terms:
        if isinstance(bandwidth, str):
            bandwidth = _score(model, fit.fitted, "auto", 1e-3, 3).bandwidth
        fit = _score(model, fit.fitted, bandwidth, 1e-3, 12)
    stages.note("first", fit.solution.smoothers)
    if stages.is_twin:
        stages.choices["probit index"] = fit.fitted
    return fit
