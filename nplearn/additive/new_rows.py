"""The rows at which a fit is asked to predict."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array, Data
from nplearn.core.columns import as_numbers
from nplearn.core.formula import Formula
from nplearn.core.frames import align, as_frame, one_column
from nplearn.core.inputs import encode_points, one_row_as_table
from nplearn.core.sample import Sample


@dataclass(frozen=True, eq=False)
class NewRows:
    """The user's data, read as the fitted sample was."""

    data: Data
    given_offset: Data
    sample: Sample
    formula: Formula | None

    @cached_property
    def points(self) -> Array:
        data = self.formula.covariates(self.data) if self.formula else self.data
        return encode_points(data, self.sample.columns)

    @cached_property
    def offset(self) -> Array | float:
        offset = self.given_offset
        if self.sample.offset is None:
            if offset is not None:
                raise ValueError("offset applies only to a fit that has one")
            return 0.0
        if offset is None and self.formula:
            offset = self.formula.offset(self.data)
        if offset is None:
            raise ValueError(
                "this fit has an offset, so pass offset= for the new rows too. "
                "With offset=0 you get the rate for one unit of exposure"
            )
        if np.ndim(offset) == 0:
            return float(offset)
        frames = align(
            {"X": one_row_as_table(self.data, len(self.sample.columns)), "offset": offset}
        )
        return as_numbers(one_column(frames["offset"], "offset"), "offset")

    def effects(self, known: Mapping[str, pd.Series]) -> Array | float:
        """The sum of each row's fixed effects."""
        if not (effects := self.sample.effects):
            return 0.0
        table = one_row_as_table(self.data, len(self.sample.columns) + 1)
        labels = self.formula.absorbed(table) if self.formula else as_frame(table, "X")
        if absent := [name for name in effects.names if name not in labels]:
            raise ValueError(
                f"the new data lack the absorbed columns {absent}. For the fit at average fixed "
                "effects, add fit.intercept to the sum of fit.terms(X)"
            )
        return sum(known[f.name].to_numpy()[f.encode(labels[f.name])] for f in effects.factors)
