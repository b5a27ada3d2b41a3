"""A model's formula, as the recipe that turns any data into its columns.

formulaic parses the formula, evaluates its expressions and codes its interactions. A transform
such as ``center(x)`` learns its constants from the fitted data, and keeps them for new data.
"""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array, Data
from nplearn.core.changes import Change, changes_of
from nplearn.core.columns import Column, describe
from nplearn.core.frames import as_frame
from nplearn.core.inputs import encode_points, one_row_as_table
from nplearn.core.sample import Sample


@dataclass(frozen=True)
class Expression:
    """The Python code of one factor, in which names may be quoted with backticks."""

    tree: ast.expr = field(compare=False)
    aliases: Mapping[str, str] = field(compare=False)  # the real name behind each quoted one
    text: str

    @classmethod
    def of(cls, factor: Any) -> "Expression":
        from formulaic.utils.code import sanitize_variable_names

        aliases: dict[str, str] = {}
        quoted = factor.expr if factor.eval_method.value == "python" else f"`{factor.expr}`"
        tree = ast.parse(sanitize_variable_names(quoted, {}, aliases), mode="eval").body
        return cls(tree, aliases, "").part(tree)

    def part(self, tree: ast.expr) -> "Expression":
        """One of its arguments."""
        text = ast.unparse(tree)
        for alias in sorted(self.aliases, key=len, reverse=True):
            if alias != self.aliases[alias]:
                text = text.replace(alias, f"`{self.aliases[alias]}`")
        return Expression(tree, self.aliases, text)

    def calls(self, name: str) -> bool:
        return isinstance(self.tree, ast.Call) and ast.unparse(self.tree.func) == name

    @property
    def arguments(self) -> tuple[list["Expression"], dict[str | None, "Expression"]]:
        assert isinstance(self.tree, ast.Call)
        named = {keyword.arg: self.part(keyword.value) for keyword in self.tree.keywords}
        return list(map(self.part, self.tree.args)), named

    @property
    def label(self) -> str:
        """The name of its column. C(region) is called region."""
        if self.calls("C"):
            return self.arguments[0][0].label
        return re.sub(r"\bQ\('(\w+)'\)", r"\1", self.text).replace("`", "")

    @property
    def names(self) -> list[str]:
        """Every name that it reads, be it a column or a function."""
        found = [node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)]
        found = [self.aliases.get(name, name) for name in found]
        calls = [self.part(node) for node in ast.walk(self.tree) if isinstance(node, ast.Call)]
        return found + [ast.literal_eval(c.arguments[0][0].tree) for c in calls if c.calls("Q")]


def _category(values: Any, contrasts: Any = None, *, levels: Any = None, _state: Any) -> pd.Series:
    """formulaic's C, as a pandas categorical whose first level is the base."""
    from formulaic.transforms.contrasts import TreatmentContrasts

    column = pd.Series(values).astype("category")
    if _state:  # new data, whose levels the fit's own column checks
        return column
    _state["is_fitted"], order = True, list(column.cat.categories if levels is None else levels)
    if contrasts is not None:
        if not isinstance(contrasts, TreatmentContrasts):
            raise ValueError("C() takes only treatment contrasts, as in C(x, Treatment('base'))")
        if contrasts.base not in [*order, TreatmentContrasts().base]:
            raise ValueError(f"the base level {contrasts.base!r} is not one of {order}")
        order.sort(key=lambda level: level != contrasts.base)
    return column.cat.set_categories(order, ordered=False)


@dataclass(frozen=True, eq=False)
class Formula:
    """The expressions of a model's columns, and what their transforms learnt from the data."""

    columns: tuple[Expression, ...]  # a smooth term's arguments, and the plain linear terms
    products: tuple[Any, Any] | None  # formulaic's specification, and its columns to keep
    offsets: tuple[Expression, ...]
    factors: tuple[tuple[Expression, ...], ...]  # a fixed effect for each combination of these
    context: dict[str, Any]  # the user's own functions and constants
    data: pd.DataFrame  # the variables that it reads, in the fitted rows
    state: dict[str, Any] = field(default_factory=dict)

    def _table(self, data: Data, expressions: Iterable[Expression]) -> pd.DataFrame:
        """The data as a frame, once it is known to hold what the expressions need."""
        frame = as_frame(one_row_as_table(data, 2), "X")
        needed = {name for own in expressions for name in own.names if name in self.data}
        if absent := sorted(needed - set(frame)):
            raise ValueError(f"the new data lack the columns {absent}")
        return frame

    def evaluate(self, expression: Expression, frame: pd.DataFrame) -> pd.DataFrame:
        """Its column, or its several columns if it is something like poly(x, 3)."""
        from formulaic.materializers.types import FactorValues
        from formulaic.transforms import TRANSFORMS
        from formulaic.utils.cast import as_columns
        from formulaic.utils.layered_mapping import LayeredMapping
        from formulaic.utils.stateful_transforms import stateful_eval, stateful_transform

        variables = LayeredMapping(
            {name: frame[name] for name in frame if name in self.data}, name="data"
        )
        names = LayeredMapping(
            variables, self.context, {"C": stateful_transform(_category)}, TRANSFORMS
        )
        # A logarithm of zero is refused later, with the name of its column.
        with np.errstate(divide="ignore", invalid="ignore"):
            values = stateful_eval(expression.text, names, None, self.state, None)
        if np.ndim(values) == 2 or isinstance(values, dict):
            parts = {
                key: v for key, v in as_columns(values).items() if not str(key).startswith("__")
            }
            columns = {f"{expression.label}[{key}]": np.array(v) for key, v in parts.items()}
            return pd.DataFrame(columns, frame.index)
        values = values.__wrapped__ if isinstance(values, FactorValues) else values
        return pd.DataFrame({expression.label: values}, frame.index)

    def covariates(self, data: Data) -> pd.DataFrame:
        """The columns of the model at any data."""
        frame = self._table(data, [*self.columns, *self._multiplied])
        parts = [self.evaluate(expression, frame) for expression in self.columns]
        if self.products:
            specification, kept = self.products
            matrix = specification.get_model_matrix(frame, context=self.context)
            parts.append(pd.DataFrame(np.asarray(matrix[kept], float), frame.index, kept))
        return pd.concat(parts, axis=1)

    @property
    def _multiplied(self) -> list[Expression]:
        terms = self.products[0].terms if self.products else ()
        return [Expression.of(f) for term in terms if term.degree > 1 for f in term.factors]

    def offset(self, data: Data) -> Any:
        """The sum of its offsets, or None."""
        frame = self._table(data, self.offsets)
        parts = [self.evaluate(expression, frame).iloc[:, 0] for expression in self.offsets]
        return sum(parts[1:], parts[0]) if parts else None

    def absorbed(self, data: Data) -> Any:
        """A column of labels for each fixed effect, or None."""
        frame, labels = self._table(data, (own for factor in self.factors for own in factor)), {}
        for factor in self.factors:
            parts = pd.concat([self.evaluate(expression, frame) for expression in factor], axis=1)
            joined = parts.iloc[:, 0]
            for _, part in list(parts.items())[1:]:
                joined = joined.astype(str) + ", " + part.astype(str)
            labels[":".join(parts)] = joined
        return pd.DataFrame(labels) if labels else None

    def changes(self, by_column: dict[str, Change], sample: Sample) -> dict[str, Change]:
        """The changes behind marginal effects. A variable in several columns moves them all."""
        rows = self.data
        reads: dict[str, set[str]] = {}  # the variables behind each column
        for own in self.columns:
            reads |= dict.fromkeys(self.evaluate(own, rows), set(own.names) & set(rows))
        multiplied = {name for own in self._multiplied for name in own.names} & set(rows)
        counts = pd.Series([name for names in reads.values() for name in names]).value_counts()
        shared = multiplied | set(counts.index[counts > 1])
        changes: dict[str, Change] = {}
        for column in sample.columns:
            if column.name in reads and not reads[column.name] & shared:
                labels = column.expand(np.empty(0))[0]
                changes |= {label: by_column[label] for label in labels if label in by_column}
            else:
                shared |= reads.get(column.name, set())
        categories = {own.label for own in [*self.columns, *self._multiplied] if own.calls("C")}
        for name in (name for name in rows if name in shared):
            values = rows[name].astype("category") if name in categories else rows[name]
            column = describe(values, name)
            alone = replace(sample, X=column.encode(values)[:, None], columns=(column,))
            for label, change in changes_of(alone).items():
                changes[label] = partial(self._through, rows, column, change, sample.columns)
        return changes

    def _through(
        self, rows: pd.DataFrame, variable: Column, change: Change, columns: Any, X: Array
    ) -> tuple[Array, Array, Any]:
        """A change in a variable of the data, as the change that it makes in the columns."""
        *versions, size = change(variable.encode(rows[variable.name])[:, None])
        before, after = (
            encode_points(
                self.covariates(rows.assign(**{variable.name: variable.decode(x[:, 0])})), columns
            )
            for x in versions
        )
        return before, after, size
