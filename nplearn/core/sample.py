"""The checked, numeric data that every estimator works on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array, Data, vary
from nplearn.core.columns import Column, as_numbers, cluster_numbers, describe, position_of
from nplearn.core.effects import FixedEffects
from nplearn.core.frames import align, one_column
from nplearn.core.inputs import complete_rows, refuse_repeats
from nplearn.core.options import Missing

MIN_GROUPS = 5  # fewer clusters say almost nothing about a variance


@dataclass(frozen=True, eq=False)
class Sample:
    """Covariates X (n, d), a response y, and how the rows were sampled."""

    X: Array
    y: Array
    columns: tuple[Column, ...]
    weights: Array  # positive, with mean one
    response: str = "y"
    groups: Array | None = None  # cluster numbers 0, 1, ...
    index: Any = None
    dropped: int = 0
    roles: dict[str, list[int]] = field(default_factory=dict)  # columns by argument
    # In a working regression, the factor of each weight that is an inverse variance. The rest of
    # the weight is a sampling weight, and still has mean one.
    precision: Array | float = 1.0
    effects: FixedEffects | None = None  # absorbed by every additive fit to this sample
    offset: Array | None = None  # a known part of the index

    def __len__(self) -> int:
        return len(self.y)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def is_weighted(self) -> bool:
        return vary(self.weights)

    @cached_property
    def limits(self) -> Array:
        """The least and the greatest value of each column, shape (d, 2)."""
        return np.column_stack([self.X.min(axis=0), self.X.max(axis=0)])

    @property
    def facts(self) -> dict[str, Any]:
        """The lines that every summary starts with."""
        facts: dict[str, Any] = {"response": self.response, "observations": len(self)}
        if self.dropped:
            facts["rows dropped"] = self.dropped
        if self.is_weighted:
            facts["weights"] = f"up to {self.weights.max():.3g} times their mean"
        if self.groups is not None:
            facts["clusters"] = int(self.groups.max()) + 1
        for factor in self.effects.factors if self.effects else ():
            facts[f"fixed effects of {factor.name}"] = len(factor.levels)
        return facts

    def mean(self, values: Any) -> Any:
        """The weighted mean over the rows, of values or of their influence."""
        return self.weights @ values / len(self) if self.is_weighted else values.mean(axis=0)

    def mean_square(self, values: Array) -> float:
        """The weighted mean of the squares."""
        return float((self.weights * values if self.is_weighted else values) @ values / len(self))

    def within(self, values: Any) -> Any:
        """The values less their fixed effects or, if there are none, less their mean."""
        return self.effects.within(values) if self.effects else values - self.mean(values)

    def absorbs(self, values: Array) -> bool:
        """Whether the fixed effects can reproduce these values, and so hide any effect of them."""
        return bool(self.effects and self.within(values).std() <= 1e-6 * values.std())

    @property
    def absorbed(self) -> int:
        """How many parameters the fixed effects have beyond the constant."""
        return self.effects.count - 1 if self.effects else 0

    @property
    def absorbed_across_units(self) -> int:
        """Those that cost a variance degrees of freedom: all but any that lie inside clusters."""
        if self.groups is None or not self.effects:
            return self.absorbed
        return sum(len(f.levels) - 1 for f in self.effects.factors if not f.determines(self.groups))

    def beside(self, fitted: Array) -> pd.DataFrame:
        """The response beside a fit to it, under the user's own row labels."""
        columns = {"observed": self.y, "fitted": fitted, "residual": self.y - fitted}
        return pd.DataFrame(columns, self.index)

    def positions(self, keys: Any) -> list[int]:
        """Positions of the columns with these names or positions."""
        keys = [keys] if isinstance(keys, str | int | np.integer) else keys
        return [position_of(key, self.names) for key in keys]

    def take(self, rows: Array) -> "Sample":
        """The sample with only these rows."""
        weights = self.weights[rows] / self.weights[rows].mean()
        groups = None if self.groups is None else pd.factorize(self.groups[rows])[0]
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weights=weights,
            groups=groups,
            effects=self.effects and self.effects.take(rows, weights),
            offset=None if self.offset is None else self.offset[rows],
            precision=self.precision[rows] if isinstance(self.precision, np.ndarray) else 1.0,
            index=None if self.index is None else self.index[rows],
        )

    def without_unused_levels(self) -> "Sample":
        """The sample with each discrete column recoded to the levels that occur in it."""
        X, columns = self.X.copy(), list(self.columns)
        for j, column in enumerate(self.columns):
            if column.levels:
                used, X[:, j] = np.unique(X[:, j].astype(int), return_inverse=True)
                columns[j] = replace(column, levels=tuple(column.levels[k] for k in used))
        return replace(self, X=X, columns=tuple(columns))

    def reweighted(self, factors: Array) -> "Sample":
        """The sample with each row's weight multiplied by a positive factor."""
        weights = self.weights * factors
        weights /= weights.mean()
        effects = self.effects and replace(self.effects, weights=weights)
        return replace(self, weights=weights, effects=effects)

    def working(self, y: Array, name: str, information: Array) -> "Sample":
        """A step of scoring: another response, each of whose rows is as precise as this."""
        precision = information / self.mean(information)
        return replace(self.explaining(y, name).reweighted(precision), precision=precision)

    def select(self, positions: Sequence[int]) -> "Sample":
        """The sample with only these columns."""
        columns = tuple(self.columns[j] for j in positions)
        X = self.X[:, positions[0], None] if len(positions) == 1 else self.X[:, list(positions)]
        return replace(self, X=X, columns=columns, roles={})

    def without(self, positions: Sequence[int]) -> "Sample":
        """The sample less these columns. The others keep their roles."""
        kept = [j for j in range(len(self.columns)) if j not in positions]
        roles = {
            argument: [kept.index(j) for j in own if j in kept]
            for argument, own in self.roles.items()
        }
        return replace(self.select(kept), roles=roles)

    def explaining(self, y: Array, name: str) -> "Sample":
        """The sample with another response."""
        return replace(self, y=y, response=name)

    def adding(self, values: Array, *names: str) -> "Sample":
        """The sample with more continuous columns at the end."""
        for name in set(names) & set(self.names):
            raise ValueError(f"the model generates a column {name!r}: rename yours")
        columns = (*self.columns, *map(Column, names))
        return replace(self, X=np.column_stack([self.X, values]), columns=columns)


def read_sample(
    regressors: dict[str, Data],
    y: Data,
    *,
    weights: Data = None,
    groups: Data = None,
    absorb: Data = None,
    offset: Data = None,
    missing: Missing = "raise",
    least: int = 10,
    two_valued: bool = True,
) -> Sample:
    """Check and encode the data. ``regressors`` maps argument names to their data."""
    inputs = {**regressors, "y": y, "weights": weights, "groups": groups}
    frames = align(inputs | {"absorb": absorb, "offset": offset})
    refuse_repeats(frames, list(regressors))
    frames, dropped = complete_rows(frames, missing)
    w = None
    if weights is not None:
        w = Column("weights").encode(one_column(frames["weights"], "weights"))
        if (w < 0).any() or not w.any():
            raise ValueError("weights must not be negative, nor all zero")
        frames = {name: frame[w > 0] for name, frame in frames.items()}
        dropped, w = dropped + int((w == 0).sum()), w[w > 0] / w[w > 0].mean()
    index = next(iter(frames.values())).index
    n = len(index)
    if n < least:
        raise ValueError(f"too few rows: this needs at least {least}, and has {n}")

    series: list[pd.Series] = []
    roles = {}
    for argument in regressors:
        own = [values for _, values in frames[argument].items()] if argument in frames else []
        roles[argument] = list(range(len(series), len(series) + len(own)))
        series += own
        if argument in frames and not roles[argument]:
            raise ValueError(f"{argument} has no columns")
    names = [str(values.name) for values in series]
    X, columns = np.empty((n, len(series)), order="F"), []
    for j, values in enumerate(series):
        columns.append(describe(values, names[j], two_valued=two_valued))
        X[:, j] = columns[j].encode(values)
        if X[0, j] == X[-1, j] and np.ptp(X[:, j]) == 0:
            raise ValueError(f"column {names[j]!r} is constant, so it explains nothing")

    outcome = pd.Series(np.zeros(n), name="y") if y is None else one_column(frames["y"], "y")
    clusters = None
    if groups is not None:
        clusters = cluster_numbers(one_column(frames["groups"], "groups"))
        if clusters.max() + 1 < MIN_GROUPS:
            raise ValueError(
                f"groups has {clusters.max() + 1} clusters; standard errors need at "
                f"least {MIN_GROUPS}"
            )
    w = np.broadcast_to(1.0, n) if w is None else w
    if offset is not None:
        offset = as_numbers(one_column(frames["offset"], "offset"), "offset").copy()
    return Sample(
        X=X,
        y=as_numbers(outcome, str(outcome.name)).copy(),
        columns=tuple(columns),
        weights=w,
        response=str(outcome.name),
        groups=clusters,
        index=index,
        dropped=dropped,
        roles=roles,
        effects=None if absorb is None else FixedEffects.of(frames["absorb"], w),
        offset=offset,
    )
