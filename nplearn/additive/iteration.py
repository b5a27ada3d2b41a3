"""The options that the two backfitting estimators share: method, start and sweeps."""

from typing import Any, Literal

import numpy as np

from nplearn.additive.fit import AdditiveFit
from nplearn.additive.solution import Solution, System
from nplearn.core.arrays import Array
from nplearn.core.cautions import ConvergenceWarning, check_count, check_option, warn

MAX_SWEEPS = 2_000
Solver = Literal["auto", "direct", "gauss-seidel", "jacobi"]


def _starting_values(system: System, start: Any) -> Array:
    tables, equations = system.tables, system.equations
    if not isinstance(start, AdditiveFit):
        check_option("start", start, (None, "marginal", "zero", "integration"))
        return np.zeros(tables.size) if start == "zero" else equations.smooth(system.sums)
    if start.model.labels != system.model.labels:
        raise ValueError(
            f"start must have the components {system.model.labels}, not {start.model.labels}"
        )
    curves = start.components.values()
    smooth = [op.start_from(c.evaluate) for op, c in zip(equations.operators, curves, strict=True)]
    rest = tables.less(system.response, np.concatenate([*smooth, np.zeros(tables.Q.shape[1])]))
    return np.concatenate([*smooth, tables.sums(rest)[tables.blocks[-1]]])


def run(system: System, method: str, start: Any, sweeps: int | None, prefer: str) -> Solution:
    """Solve the system. ``prefer`` is what "auto" means when nothing else decides."""
    check_option("method", method, Solver)
    iterating = start is not None or sweeps is not None
    if method == "direct" and iterating:
        raise ValueError("start and sweeps apply to an iteration, not to method='direct'")
    if method == "direct" or (method == "auto" and prefer == "direct" and not iterating):
        return system.solution()
    if sweeps is not None:
        check_count("sweeps", sweeps, 1)
    if isinstance(start, str) and start == "integration":
        from nplearn.additive.marginal_integration import integrate  # it imports backfitting

        start = integrate(system.model)
    scale = float(system.response.std()) or 1.0
    values = _starting_values(system, start)
    solved = system.equations.iterate(
        system.sums, values, sweeps or MAX_SWEEPS, scale, method == "jacobi"
    )
    change = solved.changes.max(axis=1)
    diverging = change[-1] > 1e3 * scale
    if not solved.converged and (sweeps is None or diverging):
        if method == "auto" and sweeps is None:
            return system.solution()
        warn(
            f"backfitting {'diverges' if diverging else 'has not converged'}: sweep {len(change)} "
            f"moved a component by {change[-1]:.2g}. Use method='direct'",
            ConvergenceWarning,
        )
    return system.solution(solved)
