"""The estimated function that every estimator returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array, Data, Function, central_difference
from nplearn.core.cautions import SupportWarning, check_option, warn
from nplearn.core.columns import Column, position_of
from nplearn.core.curve_table import default_grid, table_at
from nplearn.core.domain import Domain
from nplearn.core.estimate import Estimate, HypothesisTest
from nplearn.core.frames import has_column_names, in_one_order
from nplearn.core.groups import equality_test, gap_between
from nplearn.core.inputs import encode_points
from nplearn.core.options import Band
from nplearn.core.public import Public
from nplearn.core.spread import Spread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BAND_POINTS = 100_000  # each point has a row in the root of the covariance
STEP_OF_RANGE = 1e-5  # of the range; it balances rounding against curvature
BAND_KNOTS = 400  # at more points than this, a band in one variable is interpolated


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Public):
    """An estimated function of one or more variables.

    Call it with one argument for each variable, or with a DataFrame. Beyond the
    data it continues linearly and across a wide gap it interpolates, with a
    warning. A causal curve is NaN wherever the data do not identify it.

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)
    >>> curve = npl.local_polynomial(x, 1 + 2 * x, bandwidth=0.1).curve
    >>> curve([0.25, 0.5]).round(6), curve.derivative([0.5]).round(6), curve.support
    (array([1.5, 2. ]), array([2.]), (0.0, 1.0))
    """

    function: Function  # from points (g, k) inside the domain to values (g,)
    columns: tuple[Column, ...]
    domain: Domain
    label: str  #: What its values are, as on the vertical axis of a plot.
    gradient: Function | None = None  # to slopes (g, k); None differences the curve
    uncertainty: Callable[[Array], Spread] | None = None
    observed: Array | None = None  # the data's own points, for the rug
    doubtful: Function | None = None  # marks the points that lean on too few data
    identified: Domain | None = None  # if the curve is knowingly extrapolated, where it is not
    has_heights: bool = True  # false for curves by level whose gaps belong to another term
    possible: tuple[float, float] = (-np.inf, np.inf)  # its values, such as 0 to 1 for a share

    _internal = (
        "function columns domain gradient uncertainty observed doubtful identified evaluate "
        "checked slopes spread axes is_by_level by_level has_heights possible limits_from"
    )

    def __repr__(self) -> str:
        return f"<Curve {self.label!r} of {', '.join(self.names)}>"

    @property
    def names(self) -> list[str]:
        """The names of the curve's arguments."""
        return [column.name for column in self.columns]

    @property
    def support(self) -> tuple[Any, ...]:
        """``(low, high)``, or one such pair for each argument."""
        pairs = tuple(zip(self.domain.low.tolist(), self.domain.high.tolist(), strict=True))
        return pairs[0] if len(pairs) == 1 else pairs

    def __call__(self, *x: Data) -> Any:
        """The curve's values."""
        points, shape = self._points(x)
        return self.checked(points).reshape(shape)[()]

    def checked(self, points: Array) -> Array:
        """Values at a numeric matrix of points, with a warning for any that are off the data."""
        self.domain.caution(points, self.columns)
        values = self.evaluate(points)
        if count := (np.isnan(values) & self.domain.holds(points)).sum():
            warn(
                f"NaN at {count} points: the kernel window over {self.names} holds no "
                "data there. Use a larger bandwidth",
                SupportWarning,
            )
        return values

    def evaluate(self, points: Array) -> Array:
        """Values at a numeric matrix of points, with no checks and no warnings."""
        return self.domain.extend(self.function, self.slopes, points)

    def slopes(self, points: Array) -> Array:
        """The gradient at a numeric matrix of points inside the domain."""
        if self.gradient:
            return self.gradient(points)
        slopes = np.zeros(points.shape)
        for j, step in enumerate(STEP_OF_RANGE * (self.domain.high - self.domain.low)):
            if not self.columns[j].levels:
                slopes[:, j] = central_difference(self.function, points, j, step)
        return slopes

    def derivative(self, *x: Data, along: str | int | None = None) -> Any:
        """The slope. With several arguments: all slopes, or the one ``along`` names.

        Returns
        -------
        float or ndarray
            In the shape of the points, with one more axis if it holds all the slopes.
        """
        points, shape = self._read(x)
        slopes = np.full(points.shape, np.nan)
        known = self.domain.holds(points) | (self.domain.reason is None)
        if known.any():
            slopes[known] = self.slopes(self.domain.clip(points[known]))
        for low, high in self.domain.gaps:
            chord = np.diff(self.function(np.array([[low], [high]]))) / (high - low)
            slopes[known & (points[:, 0] > low) & (points[:, 0] < high)] = chord
        if along is None and len(self.columns) > 1:
            return slopes.reshape(*shape, -1)
        return slopes[:, 0 if along is None else position_of(along, self.names)].reshape(shape)[()]

    def band(self, *x: Data, level: float = 0.95, uniform: bool = False) -> Any:
        """Lower and upper confidence limits; NaN where there are no data.

        A pointwise band holds at each point by itself, and a uniform band at all the
        points supplied together. Both allow for unequal variances. To allow for
        smoothing bias they are centred on the bias-corrected estimate.

        Returns
        -------
        lower, upper : float or ndarray
        """
        points, shape = self._read(x)
        lower, upper = self.limits_from(self.spread(points), level, uniform)
        return lower.reshape(shape)[()], upper.reshape(shape)[()]

    def limits_from(self, spread: Spread, level: float, uniform: bool) -> Array:
        """The lower and the upper limits, less the values that the curve cannot take."""
        return np.clip(spread.interval(level, uniform), *self.possible)

    def std_error(self, *x: Data) -> Any:
        """The standard error that the band is built from.

        Returns
        -------
        float or ndarray
        """
        points, shape = self._read(x)
        return self.spread(points).std_error.reshape(shape)[()]

    @property
    def is_by_level(self) -> bool:
        """Whether it is a curve in one variable for each level of a category."""
        return [bool(column.levels) for column in self.columns] == [False, True]

    def by_level(self) -> dict[str, "Curve"]:
        """Those curves, under labels such as "sex = F"."""
        name, levels = (
            self.names[1],
            zip(self.columns[1].labels, self.columns[1].levels, strict=True),
        )
        return {f"{name} = {label}": self.at(**{name: level}) for label, level in levels}

    def equality_test(self) -> HypothesisTest:
        """For curves by group, test that they are all one curve where all have data.

        If fixed effects or another term hold the groups' levels, it tests that they are parallel.
        """
        if not self.is_by_level:
            raise ValueError(f"{self!r} is not a curve for each level of a category")
        return equality_test(self)

    def difference(self, start: Any, end: Any) -> Any:
        """The change in the curve from ``start`` to ``end``, as an :class:`Estimate`.

        For curves by group these may be two levels. The result is then a :class:`Curve`:
        that of ``end`` less that of ``start``, where both have data.

        Returns
        -------
        Estimate or Curve
        """
        if self.is_by_level and np.ndim(start) == 0:
            return gap_between(self, start, end)
        points = self._read(([start, end],))[0]
        value = float(np.diff(self.evaluate(points))[0])
        reason = self.domain.reason if np.isnan(value) else None
        return Estimate(
            value, f"change from {start} to {end}", partial(self._change, points), reason
        )

    def _change(self, points: Array) -> Spread:
        return self.spread(points).combined(np.array([[-1.0, 1.0]]))

    @property
    def _most_band_points(self) -> int:
        return MAX_BAND_POINTS if len(self.columns) == 1 else MAX_BAND_POINTS // 50

    def spread(self, points: Array) -> Spread:
        """The centre and covariance of the band at a numeric matrix of points."""
        if self.uncertainty is None:
            raise ValueError(f"{self!r} has no confidence band")
        if len(points) > (limit := self._most_band_points):
            raise ValueError(
                f"a band takes at most {limit:,} points, got {len(points):,}. "
                "Compute it on a grid and interpolate"
            )
        held = self.domain.holds(points)
        if not held.any():
            return Spread(np.full(len(points), np.nan), np.full((len(points), 1), np.nan))
        inside = self.domain.clip(points[held])
        if len(self.columns) == 1 and len(distinct := np.unique(inside)) > BAND_KNOTS:
            knots = distinct[np.linspace(0, len(distinct) - 1, BAND_KNOTS).astype(int)]
            inner = self.uncertainty(knots[:, None]).interpolated(knots, inside[:, 0])
        else:
            inner = self.uncertainty(inside)
        centre = np.full(len(points), np.nan)
        root = np.full((len(points), max(inner.root.shape[1], 1)), np.nan)
        centre[held], root[held] = inner.centre, inner.root if inner.root.size else 0
        return replace(inner, centre=centre, root=root)

    def at(self, **values: Any) -> "Curve":
        """The slice that fixes some arguments, such as ``curve.at(z=1)``."""
        point = np.full(len(self.columns), np.nan)
        for name, value in values.items():
            j = position_of(name, self.names)
            point[j] = self.columns[j].encode([value])[0]
        free = np.isnan(point)
        if not free.any():
            raise ValueError("a slice needs a free argument; call the curve instead")
        domain, observed = self.domain, self.observed
        anchor = np.where(free, domain.low, point)[None]
        low, high = (np.ravel(corner) for corner in domain.limits(anchor))
        if domain.ranges is not None and not free[0]:
            low, high = domain.low, domain.high  # the levels are what is left
        else:
            domain.caution(np.where(free, low, point)[None], self.columns)
        if observed is not None:
            fixed = [j for j, column in enumerate(self.columns) if column.levels and not free[j]]
            observed = observed[(observed[:, fixed] == point[fixed]).all(axis=1)][:, free]
        return replace(
            self,
            function=partial(_on_slice, self.evaluate, point),
            columns=tuple(c for c, keep in zip(self.columns, free, strict=True) if keep),
            domain=Domain(low[free], high[free], reason=domain.reason),
            gradient=None,
            uncertainty=self.uncertainty and partial(_on_slice, self.spread, point),
            observed=observed if observed is not None and len(observed) else None,
            doubtful=self.doubtful and partial(_on_slice, self.doubtful, point),
        )

    def axes(self) -> list[Array]:
        """Evenly spaced values over the support of each argument."""
        size = {1: 201, 2: 31}.get(len(self.columns), 9)
        limits = zip(self.columns, self.domain.low, self.domain.high, strict=True)
        return [np.linspace(a, b, len(c.levels) or size) for c, a, b in limits]

    def to_frame(self, *x: Data, level: float | None = 0.95, uniform: bool = False) -> pd.DataFrame:
        """The curve and its band as a table, by default on a grid over its support.

        The band is built on ``centre``, the bias-corrected estimate, and its
        ``std_error``. ``level=None`` leaves those out. In several variables the default
        grid is made coarse enough to have at most 2,000 rows, or 100,000 with no band.
        """
        level = level if self.uncertainty else None
        most = MAX_BAND_POINTS if level is None else self._most_band_points
        return table_at(self, self._read(x)[0] if x else default_grid(self, most), level, uniform)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        band: Band = "pointwise",
        level: float = 0.95,
        rug: bool = True,
        **line: Any,
    ) -> "Axes":
        """Draw the curve, a ``"pointwise"`` or ``"uniform"`` band or none, and a rug.

        Other keywords style the line. With a category as its second argument there is a line for
        each level. Any other curve of two variables is drawn as contours, where it has data.
        """
        from nplearn.core.curve_drawing import draw_curve

        check_option("band", band, Band)
        if len(self.columns) > 2:
            raise ValueError(f"{self!r} has too many arguments to draw; slice it with at()")
        return draw_curve(self, ax, band, level, rug, line)

    def _read(self, x: tuple[Data, ...]) -> tuple[Array, tuple[int, ...]]:
        points, shape = self._points(x)
        self.domain.caution(points, self.columns)
        return points, shape

    def _points(self, x: tuple[Data, ...]) -> tuple[Array, tuple[int, ...]]:
        """The points asked for, and the shape that the answer should have."""
        k = len(self.columns)
        whole = len(x) == 1 and (k > 1 or has_column_names(x[0]))
        if whole or (len(x) == 1 and np.shape(x[0])[1:] == (1,)):
            points = encode_points(x[0], self.columns)
            shape: tuple[int, ...] = (len(points),)
        elif len(x) == k:
            # Encoding comes first, since a plain array would lose a time zone or a mask.
            encoded = [
                column.encode(a if np.ndim(a) == 1 else np.ravel(a)).reshape(np.shape(a))
                for column, a in zip(self.columns, in_one_order(*x), strict=True)
            ]
            arrays = np.broadcast_arrays(*encoded)
            points, shape = np.column_stack([a.ravel() for a in arrays]), arrays[0].shape
        else:
            raise TypeError(f"{self!r} takes {k} arguments, got {len(x)}")
        return points, shape


def _on_slice(function: Callable[[Array], Any], point: Array, free: Array) -> Any:
    """``function`` with its free arguments put where ``point`` is NaN."""
    points = np.tile(point, (len(free), 1))
    points[:, np.isnan(point)] = free
    return function(points)
