"""The summary of an additive fit."""

from typing import Any

import numpy as np
import pandas as pd

from nplearn.additive.concurvity import NEAR
from nplearn.additive.links import Response
from nplearn.additive.marginal_effects import slope_of_line
from nplearn.additive.solution import DOUBTFUL, Solution
from nplearn.core.clocks import clocks
from nplearn.core.estimate import HypothesisTest, estimates_table
from nplearn.core.summary import Summary
from nplearn.smoothing.local_fit import goodness
from nplearn.smoothing.scales import ORIGINAL

NAMES = ("local constant", "local linear", "local quadratic")


def _smooth_table(fit: Any) -> pd.DataFrame:
    """A row for each smooth column: how it was smoothed, how much, and its term's test."""
    rows, solution = {}, fit.solution
    for a, own in enumerate(solution.components):
        bandwidth = own.smoother.bandwidth
        for j in own.smoother.window.continuous:
            name = own.term.label if own.term.is_by_level else bandwidth.names[j]
            kind = "straight line" if own.is_straight(j) else NAMES[own.smoother.degree]
            if bandwidth.scales[j] != ORIGINAL:
                kind += f", {bandwidth.scales[j]}"
            if len(own.smoother.units) == 2:
                kind += f", with {bandwidth.names[1 - j]}"
            rows[name] = {
                "treated as": kind,
                "bandwidth": np.inf if own.is_straight(j) else bandwidth.values[j],
                "edf": round(own.edf, 2),
                "concurvity": round(fit.concurvity.iloc[a], 3),
            }
            if solution.unsupported is not None:
                rows[name]["off the data"] = round(solution.unsupported.iloc[a], 3)
            rows[name]["pvalue"] = fit.tests[own.term.label].pvalue
    return pd.DataFrame.from_dict(rows, orient="index")


def _joint_tests(fit: Any) -> dict[str, HypothesisTest]:
    """Those of the categories that have several coefficients, and of equal curves."""
    terms = fit.solution.terms
    columns = [terms.sample.columns[j] for j in terms.linear]
    tests = {column.name: fit.tests[column.name] for column in columns if len(column.levels) > 2}
    for term, curve in zip(terms.smooth, fit.components.values(), strict=True):
        if term.is_by_level and np.ptp(curve.domain.shared_range()) > 0:
            alike = "equal" if curve.has_heights else "parallel"
            tests[f"{term.label}: {alike} curves"] = curve.equality_test()
    return tests


def _tests_table(tests: dict[str, HypothesisTest]) -> pd.DataFrame:
    rows = [(test.statistic, test.pvalue) for test in tests.values()]
    return pd.DataFrame(rows, list(tests), ["statistic", "pvalue"])


def _goodness_with_link(response: Response, solution: Solution) -> dict[str, Any]:
    sample, family = response.sample, response.family
    fitted = response.mean(solution.fitted)
    # The null model has only a constant, beside any offset.
    base = (
        response.mean(np.zeros(len(sample))) if family.name == "poisson" else np.ones(len(sample))
    )
    null = base * sample.mean(sample.y) / sample.mean(base)
    deviance, total = (sample.weights @ family.deviance(sample.y, mean) for mean in (fitted, null))
    facts = {"degrees of freedom": solution.edf, "deviance": float(deviance)}
    facts["deviance explained"] = float(1 - deviance / total)
    if family.name == "poisson":
        pearson = sample.weights @ ((sample.y - fitted) ** 2 / np.maximum(fitted, 1e-300))
        facts["dispersion"] = float(pearson / max(len(sample) - solution.edf, 1))
    return facts


def _facts(fit: Any, dependence: dict[str, str]) -> dict[str, Any]:
    sample, solution = fit.sample, fit.solution
    facts = sample.facts | dependence | {"intercept": fit.intercept.value}
    if fit.linked:
        offset = "" if sample.offset is None else ", with an offset"
        facts["link"] = fit.linked.family.link + offset
        facts |= _goodness_with_link(fit.linked, solution)
        facts |= {} if solution.converged else {"local scoring": "NOT converged"}
    else:
        facts |= goodness(sample, solution.residuals, solution.edf)
    if sample.effects and not fit.linked:
        within = sample.mean_square(solution.terms.centred_response)
        facts["within R²"] = 1 - sample.mean_square(solution.residuals) / (within or np.nan)
    if solution.smoothers:
        facts["kernel"] = solution.smoothers[0].window.kernel.name
    if solution.history is not None:
        verdict = "converged" if solution.converged else "NOT converged"
        facts["sweeps"] = f"{len(solution.history)}, {verdict}"
    return facts


def _notes(fit: Any, dependence: dict[str, str]) -> list[str]:
    sample, solution, terms = fit.sample, fit.solution, fit.solution.terms
    notes = [note for smoother in solution.smoothers for note in smoother.bandwidth.notes]
    errors = "clusters" if sample.groups is not None else "unequal variances"
    errors += ", serial correlation" if dependence else ""
    note = f"Standard errors allow for {errors}. Intervals are 95%."
    if terms.smooth:
        note = (
            f"Standard errors allow for {errors} and smoothing bias. Intervals are 95%. A smooth "
            "term's p-value tests for an effect of any shape, even if it was fitted as a line."
        )
    notes.append(note)
    if fit.linked:
        notes.append(f"Estimates are on the {fit.linked.family.link} scale.")
    linear = [sample.columns[j] for j in terms.linear]
    if bases := [f"{c.name} = {c.labels[0]}" for c in linear if c.levels and c.levels != (0, 1)]:
        notes.append(f"Base levels: {', '.join(bases)}.")
    if normalised := [terms.labels[a] for a in fit.anchors]:
        notes.append(f"Normalised as you asked, not to mean zero: {', '.join(normalised)}.")
    if (fit.concurvity.iloc[: len(terms.smooth)] > NEAR).any():
        notes.append(f"Concurvity above {NEAR}: read those components together, not one by one.")
    if solution.unsupported is not None:
        notes.append(
            "Off the data: the share of the averaging that falls where the pilot has no "
            f"observations. Plots are dotted where it passes {DOUBTFUL:.0%}."
        )
    return notes


def summarise(fit: Any) -> Summary:
    """The work of ``AdditiveFit.summary``."""
    dependence = fit.correction.noise.facts if clocks(fit.sample) else {}
    lines = [
        slope_of_line(fit.solution, fit.correction, a)
        for a, own in enumerate(fit.solution.components)
        if len(own.term.positions) == 1 and own.is_straight()
    ]
    tables = {
        "smooth terms": _smooth_table(fit),
        "linear terms": estimates_table({line.label: line for line in lines} | fit.coefficients),
        "joint tests": _tests_table(_joint_tests(fit)),
    }
    # A reader of a paper needs each term's flexibility and test, but not how it was tuned.
    by_term = _tests_table({label: fit.tests[label] for label in fit.edf.index})
    by_term.insert(0, "edf", fit.edf)
    facts, notes = _facts(fit, dependence), tuple(_notes(fit, dependence))
    return Summary(fit.method, facts, tables, notes, {"smooth terms": by_term})
