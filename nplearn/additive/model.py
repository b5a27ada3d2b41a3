"""Which columns of an additive model are smooth, which are paired, which linear."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nplearn.core.arrays import Array, Data
from nplearn.core.columns import linear_terms
from nplearn.core.sample import Sample, read_sample
from nplearn.smoothing.bandwidth import Bandwidth, read_bandwidth
from nplearn.smoothing.support import read_support

MAX_SMOOTH_TERMS = 50


@dataclass(frozen=True, eq=False)
class Model:
    """A sample, with the positions of the columns in each smooth term."""

    sample: Sample
    terms: tuple[tuple[int, ...], ...]
    coarse_pairs: bool = False  # spare the work of fine bins in two dimensions

    @classmethod
    def of(cls, sample: Sample, linear: Any = (), pairs: Any = ()) -> "Model":
        """Every continuous column is smooth unless it is named in ``linear``."""
        straight = set(sample.positions(linear))
        straight |= {j for j, column in enumerate(sample.columns) if column.levels}
        partners: dict[int, tuple[int, ...]] = {}
        for pair in pairs:
            both = () if isinstance(pair, str | int) else tuple(sample.positions(pair))
            if len(set(both)) != 2 or set(both) & (straight | set(partners)):
                raise ValueError(
                    "pairs must be a list such as [('x', 'z')] of two continuous columns "
                    f"that are in no other term; got {pairs!r}"
                )
            partners |= dict.fromkeys(both, both)
        smooth = [j for j in range(len(sample.columns)) if j not in straight]
        if len(smooth) > MAX_SMOOTH_TERMS:
            raise ValueError(
                f"the limit is {MAX_SMOOTH_TERMS} smooth columns, and there are {len(smooth)}. "
                "Name some in linear="
            )
        return cls(sample, tuple(dict.fromkeys(partners.get(j, (j,)) for j in smooth)))

    def on(self, sample: Sample) -> "Model":
        """The same terms on other rows or another response."""
        return replace(self, sample=sample)

    @property
    def smooth(self) -> list[int]:
        return sorted(j for term in self.terms for j in term)

    @property
    def linear(self) -> list[int]:
        return sorted(set(range(len(self.sample.columns))) - set(self.smooth))

    @cached_property
    def parts(self) -> list[Sample]:
        """The columns of each smooth term."""
        return [self.sample.select(term) for term in self.terms]

    @property
    def labels(self) -> list[str]:
        return [", ".join(self.sample.names[j] for j in term) for term in self.terms]

    def linear_terms(self, X: Array) -> tuple[list[str], Array]:
        return linear_terms([self.sample.columns[j] for j in self.linear], X[:, self.linear])

    @cached_property
    def orthonormal(self) -> tuple[Array, Array]:
        """Q and T with Q = (Z - mean) T orthonormal, for the linear terms Z."""
        names, Z = self.linear_terms(self.sample.X)
        Z = Z - self.sample.mean(Z)
        gram = (Z.T * self.sample.weights) @ Z
        size = np.sqrt(gram.diagonal())
        if not size.all():
            raise ValueError(f"the linear term {names[size.argmin()]!r} is constant")
        values, vectors = np.linalg.eigh(gram / size / size[:, None])
        if len(values) and values[0] < 1e-12:
            involved = [names[j] for j in np.flatnonzero(np.abs(vectors[:, 0]) > 1e-4)]
            raise ValueError(f"the linear terms {involved} are collinear: drop one")
        T = vectors / np.sqrt(values) / size[:, None]
        return Z @ T, T

    def _for_smooth(self, values: Any, dimensions: int) -> Any:
        """Values given for every column, cut down to the smooth ones."""
        listed = isinstance(values, list | tuple | np.ndarray) and np.ndim(values) == dimensions
        return (
            [values[j] for j in self.smooth]
            if listed and len(values) == len(self.sample.columns)
            else values
        )

    def read_bandwidth(self, bandwidth: Any, argument: str = "bandwidth") -> Bandwidth:
        """The bandwidths of the smooth columns."""
        columns = [self.sample.columns[j] for j in self.smooth]
        if not columns and not isinstance(bandwidth, Bandwidth):
            raise ValueError(f"a bandwidth does not apply, as {self.sample.names} are all linear")
        return read_bandwidth(self._for_smooth(bandwidth, 1), columns, argument=argument)

    def read_support(self, support: Any) -> list[Array]:
        """For each term, a (low, high) row for each of its columns."""
        if support is None:
            return [read_support(None, part) for part in self.parts]
        limits = read_support(self._for_smooth(support, 2), self.sample.select(self.smooth))
        return [limits[[self.smooth.index(j) for j in term]] for term in self.terms]

    def check_size(self) -> None:
        """Refuse a model with about as many parameters as rows."""
        needed = (
            5
            + 3 * len(self.smooth)
            + sum(max(len(self.sample.columns[j].levels) - 1, 1) for j in self.linear)
        )
        if len(self.sample) < needed:
            raise ValueError(
                f"too few rows: these terms need at least {needed}, "
                f"and there are {len(self.sample)}"
            )


def read_model(X: Data, y: Data, linear: Any = (), pairs: Any = (), **sampling: Any) -> Model:
    """Check the data and lay out the terms."""
    model = Model.of(read_sample({"X": X}, y, **sampling), linear, pairs)
    model.check_size()
    return model
