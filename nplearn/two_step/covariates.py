"""The covariates' own terms in a two-step model, and values that a user chooses for them."""

from collections.abc import Mapping
from typing import Any

from nplearn.additive.influence import AdditiveInfluence
from nplearn.core.arrays import Array
from nplearn.core.columns import position_of
from nplearn.core.curve import Curve
from nplearn.core.estimate import Estimate
from nplearn.core.influence import Influence
from nplearn.core.precision import as_stored
from nplearn.core.sample import Sample
from nplearn.two_step.inference import Band, Inference, Target
from nplearn.two_step.units import sampling_error


def read_values(sample: Sample, values: Mapping[str, Any]) -> dict[str, float]:
    """Chosen values of covariates, encoded."""
    columns = [sample.columns[j] for j in sample.roles["covariates"]]
    names = [column.name for column in columns]
    encoded = {
        name: float(columns[position_of(name, names)].encode([value])[0])
        for name, value in values.items()
    }
    for name, value in encoded.items():
        x = sample.X[:, sample.names.index(name)]
        if not as_stored(x.min(), value) <= value <= as_stored(x.max(), value):
            raise ValueError(
                f"{name} = {values[name]!r} lies beyond the data, [{x.min():.4g}, {x.max():.4g}]"
            )
    return encoded


def additive_terms(
    inference: Inference, names: list[str]
) -> tuple[dict[str, Curve], dict[str, Estimate]]:
    """The named smooth components, and all linear terms, of the model's ``additive`` fit."""
    fit = inference.model.additive
    if fit is None:
        return {}, {}
    curves = {
        name: inference.curve(
            Target("component", {"name": name}), c.columns, c.domain, c.label, c.observed
        )
        for name, c in fit.components.items()
        if name in names
    }
    estimates = {}
    for name, naive in fit.coefficients.items():
        band = Band(inference, Target("coefficient", {"name": name}), [], least=naive)
        estimates[name] = Estimate(naive.value, name, band)
    return curves, estimates


class HasCovariates:
    """A fitted model whose covariates' terms are in an additive fit."""

    @property
    def additive(self) -> Any:
        raise NotImplementedError

    def component(self, points: Array, name: str) -> Array:
        return self.additive.components[name].evaluate(points)

    def slope_of_component(self, name: str) -> float:
        own = self.additive.solution.components[self.additive.components.position(name)]
        return float(own.term.sample.mean(own.slopes_at_the_rows()))

    def coefficient(self, name: str) -> float:
        return self.additive.coefficients[name].value


def mean_slope(
    fit: AdditiveInfluence, a: int, j: int, sample: Sample, per_row: Influence
) -> Influence:
    """The influence of component a's slope in its column j, averaged over the sample."""
    own = fit.solution.components[a]
    bins = own.smoother.bins
    estimated = sample.mean(fit.slope(a, bins.nodes, j)[bins.index])
    return estimated + sampling_error(sample, own.slopes_at_the_rows(j), per_row)


class CovariatesExpansion:
    """The influence of those terms. Each component is centred over the rows of ``centring``."""

    additive: AdditiveInfluence
    centring: tuple[Sample, Influence]  # with the error in each of its rows

    def mean_of_component(self, a: int) -> Influence:
        sample, per_row = self.centring
        values = self.additive.solution.components[a].at_the_rows()
        # The first term is zero unless the fit weights its rows differently, as in selection.
        return sample.mean(self.additive.component(a)) + sampling_error(sample, values, per_row)

    def component(self, points: Array, name: str) -> Influence:
        a = self.additive.position(name)
        return self.additive.component(a, points) - self.mean_of_component(a)

    def slope_of_component(self, name: str) -> Influence:
        return mean_slope(self.additive, self.additive.position(name), 0, *self.centring)

    def coefficient(self, name: str) -> Influence:
        terms = self.additive.solution.terms
        k = terms.design(terms.sample.X[:1])[0].index(name)
        return self.additive.coefficients()[k : k + 1]
