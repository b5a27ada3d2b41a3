"""The options that the two backfitting estimators share: method, start and sweeps."""

from typing import Literal

import numpy as np

from nplearn.additive.equations import Equations
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.marginal_integration import integrate
from nplearn.additive.solution import Solution, solution_of
from nplearn.additive.unbinning import Unbinned, data_for
from nplearn.core.arrays import Array
from nplearn.core.cautions import ConvergenceWarning, check_count, check_option, warn

MAX_SWEEPS = 2_000  # enough for an error that shrinks by 1.5% a sweep to reach the tolerance
Solver = Literal["auto", "direct", "gauss-seidel", "jacobi"]
Start = Literal[None, "marginal", "zero", "integration"]


def _starting_values(equations: Equations, data: Unbinned, start: Start | AdditiveFit) -> Array:
    crossed = equations.crossed
    if not isinstance(start, AdditiveFit):
        check_option("start", start, Start)
        if start != "integration":
            return np.zeros(crossed.size) if start == "zero" else equations.smooth(data.sums)
        start = integrate(crossed.terms)
    if (labels := start.solution.terms.labels) != crossed.terms.labels:
        raise ValueError(f"start must have the components {crossed.terms.labels}, not {labels}")
    curves = start.components.values()
    smooth = [op.start_from(c.evaluate) for op, c in zip(equations.operators, curves, strict=True)]
    rest = crossed.less(data.response, np.concatenate([*smooth, np.zeros(crossed.Q.shape[1])]))
    return np.concatenate([*smooth, crossed.sums(rest)[crossed.blocks[-1]]])


def solve_by(
    method: Solver, equations: Equations, start: Start | AdditiveFit, sweeps: int | None
) -> Solution:
    """Solve the equations. ``"auto"`` sweeps if there is a start or a number of sweeps."""
    check_option("method", method, Solver)
    iterating = start is not None or sweeps is not None
    if method == "direct" and iterating:
        raise ValueError("start and sweeps apply to an iteration, not to method='direct'")
    if sweeps is not None:
        check_count("sweeps", sweeps, 1)
    data = data_for(equations)
    if method == "direct":
        return solution_of(equations, data, equations.solve_directly(data.sums))
    if method == "auto" and not iterating:
        return solution_of(equations, data, equations.solve(data.sums))

    scale, first = float(data.response.std()) or 1.0, _starting_values(equations, data, start)
    solved = equations.iterate(data.sums, first, sweeps or MAX_SWEEPS, scale, method == "jacobi")
    change = solved.changes.max(axis=1)
    diverging = change[-1] > 1e3 * scale
    if not solved.converged and method == "auto" and sweeps is None:
        solved = equations.solve(data.sums)
    elif not solved.converged and (sweeps is None or diverging):
        warn(
            f"backfitting {'diverges' if diverging else 'has not converged'}: sweep {len(change)} "
            f"moved a component by {change[-1]:.2g}. Use method='direct'",
            ConvergenceWarning,
        )
    return solution_of(equations, data, solved)
