"""The mapping through which a fit offers its curves."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from nplearn.additive.terms import Terms
from nplearn.core.columns import position_of
from nplearn.core.curve import Curve
from nplearn.core.public import Public


class Components(Public, Mapping[Any, Curve]):
    """Curves by column name, by a column's position in X, or by a pair of names."""

    _internal = "position"

    def __init__(self, terms: Terms, curves: list[Curve]) -> None:
        self._terms = terms
        self._curves = [
            replace(curve, has_heights=not terms.lacks_levels(a)) for a, curve in enumerate(curves)
        ]

    def position(self, key: Any) -> int:
        """Which smooth term a key refers to."""
        names = self._terms.sample.names
        try:
            wanted = {position_of(k, names) for k in (key if isinstance(key, tuple) else [key])}
            return [wanted <= set(own) for own in self._terms.layout].index(True)
        except ValueError:
            raise KeyError(
                f"{key!r} is not a smooth component; those are {list(self)}. "
                "Linear terms are in fit.coefficients"
            ) from None

    def __getitem__(self, key: Any) -> Curve:
        return self._curves[self.position(key)]

    def __iter__(self) -> Iterator[Any]:
        return (c.names[0] if len(c.names) == 1 else tuple(c.names) for c in self._curves)

    def __len__(self) -> int:
        return len(self._curves)

    def __repr__(self) -> str:
        return f"Components({list(self)})"
