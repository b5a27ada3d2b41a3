"""Every public estimator behind one interface, so that one suite holds them all."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

import nplearn as npl


def make_data(n=400, seed=0):
    """x is endogenous, z is its instrument, d a treatment, and g a two-level category."""
    rng = np.random.default_rng(seed)
    z, v, noise, u = (
        rng.uniform(-2, 2, n),
        rng.normal(size=n) / 2,
        rng.normal(size=n) / 3,
        rng.uniform(-2, 2, n),
    )
    x, g = z + v, rng.integers(2, size=n)
    y = np.sin(x) + v + g + z**2 / 8 + noise
    return pd.DataFrame(
        {"x": x, "z": z, "w": rng.uniform(size=n), "g": g, "d": (u < z).astype(int), "y": y}
    ).assign(firm=np.arange(n) % 23, year=np.arange(n) % 5)


@dataclass(frozen=True)
class Estimator:
    """``fit(take, **options)`` gets its inputs from ``take(names)``; ``curve`` finds its result."""

    fit: Callable
    curve: Callable
    argument: str | None = "x"  # the column that the curve is a function of
    level: float = 1  # how much of a shift in y appears in the curve
    uses: str = "x"  # a continuous column that it reads
    power: int = 1  # the curve's units are those of y to this power

    def __call__(self, data, convert=lambda part: part, **options):
        return self.fit(lambda names: convert(data[names]), **options)

    def points(self, data):
        return (
            np.quantile(data[self.argument], [0.4, 0.5, 0.6])
            if self.argument
            else np.array([0.4, 0.5, 0.6])
        )

    def values(self, data, convert=lambda part: part, **options):
        return self.curve(self(data, convert, **options))(self.points(data))


def additive(estimator):
    return Estimator(
        lambda take, **o: estimator(take(["x", "w", "g"]), take("y"), **o),
        lambda fit: fit.components[0],
        level=0,
    )


def triangular(estimator):
    return Estimator(
        lambda take, **o: estimator(
            take("x"), take("y"), instruments=take("z"), covariates=take(["g"]), **o
        ),
        lambda fit: fit.structural,
    )


def _censored(take, **options):
    y = take("y")
    limit = float(np.nanquantile(np.asarray(y, dtype=float), 0.3, method="lower"))
    censored = (
        y.clip(limit) if isinstance(y, pd.Series) else np.maximum(np.asarray(y, dtype=float), limit)
    )
    return npl.censored_regression(take(["x", "g"]), censored, limit=limit, **options)


def _first_component(fit):
    return next(iter(fit.components.values()))


def _linked(family):
    """The response is how many thresholds y passes: of one for a logit, and of six for counts."""

    def fit(take, **options):
        y = take("y")
        values = np.asarray(y, dtype=float)
        low, high = np.nanmin(values), np.nanmax(values)
        cuts = np.linspace(low, high, 8 if family == "poisson" else 3)[1:-1]
        passed = np.where(np.isnan(values), np.nan, cuts.searchsorted(values))
        passed = pd.Series(passed, y.index, name="y") if isinstance(y, pd.Series) else passed
        return npl.smooth_backfitting(take(["x", "w", "g"]), passed, family=family, **options)

    return Estimator(fit, _first_component, level=0, power=0)


def _first_level(fit):
    return next(iter(_first_component(fit).by_level().values()))


def _by_group(take, **options):
    X = take(["x", "w", "g"])
    names = list(getattr(X, "columns", X if isinstance(X, dict) else range(3)))
    return npl.smooth_backfitting(X, take("y"), pairs=[(names[0], names[2])], **options)


ADDITIVE = {
    e.__name__: additive(e)
    for e in (npl.smooth_backfitting, npl.backfitting, npl.marginal_integration, npl.instrumental)
}
ESTIMATORS = ADDITIVE | {
    "logit": _linked("binomial"),
    "poisson": _linked("poisson"),
    "curves by group": Estimator(_by_group, _first_level, level=0),
    "fixed effects": Estimator(
        lambda take, **o: npl.smooth_backfitting(
            take(["x", "w", "g"]), take("y"), absorb=take(["firm", "year"]), **o
        ),
        _first_component,
        level=0,
    ),
    "control function with fixed effects": Estimator(
        lambda take, **o: triangular(npl.control_function).fit(take, absorb=take("firm"), **o),
        lambda fit: fit.structural,
    ),
    "local_polynomial": Estimator(
        lambda take, **o: npl.local_polynomial(take("x"), take("y"), **o), lambda fit: fit.curve
    ),
    "control_function": triangular(npl.control_function),
    "nonseparable": Estimator(
        lambda take, **o: triangular(npl.nonseparable).fit(take, tolerance=0.3, **o),
        lambda fit: fit.structural,
    ),
    "marginal_treatment_effect": Estimator(
        lambda take, **o: npl.marginal_treatment_effect(
            take("d"), take("y"), instruments=take("z"), covariates=take(["g"]), **o
        ),
        lambda fit: fit.mte,
        argument=None,
        level=0,
        uses="z",
    ),
    "sample_selection": Estimator(
        lambda take, **o: npl.sample_selection(
            take(["w", "g"]), take("y"), selected=take("d"), instruments=take("z"), **o
        ),
        lambda fit: next(iter(fit.components.values())),
        argument="w",
        level=0,
        uses="w",
    ),
    "censored_regression": Estimator(
        _censored, lambda fit: next(iter(fit.profiles.values())), level=0
    ),
    "two_stage": Estimator(
        lambda take, **o: npl.two_stage(take("x"), take("y"), instruments=take("z"), **o),
        lambda fit: fit.curve,
    ),
}


@cache
def baseline(name):
    """An estimator's values on clean data."""
    values = ESTIMATORS[name].values(make_data())
    assert np.isfinite(values).all()
    return values
