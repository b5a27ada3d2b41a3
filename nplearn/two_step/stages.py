"""The smoothing steps of a model: tuned on its first run, and repeated with that tuning.

A model is a function ``solve(sample, stages)``. Its first run is with a ``Tuner``, which lets the
data choose. That leaves ``Stages``, with which the same function gives the bias-corrected
estimate, on the same sample or a changed one, and chooses nothing.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from nplearn.additive.fit import AdditiveFit, fit_smoothly
from nplearn.additive.terms import Terms
from nplearn.core.cautions import check_option
from nplearn.core.options import Degree, FirstStageKind
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth, is_automatic, join, read_bandwidth
from nplearn.smoothing.kernels import GAUSSIAN
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.plan import Plan
from nplearn.smoothing.regression import check_column_count, choose_window
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.window import Window

MOST_QUADRATIC_COLUMNS = 4  # in more dimensions a local quadratic has too many parameters
BINS_PER_BANDWIDTH = {1: 10, 2: 3}  # by dimension; with more, 1.5 is all that time allows

Regression = AdditiveFit | LocalFit
Settings = dict[str, Any]
Result = TypeVar("Result")


def bias_corrected(fit: Regression) -> Settings:
    """The settings with which a step gives the robust bias correction of this fit."""
    smoothers = [fit.smoother] if isinstance(fit, LocalFit) else fit.solution.smoothers
    return {"bandwidth": join([smoother.less_biased().bandwidth for smoother in smoothers])}


def narrowed(degree: int, fit: LocalFit) -> Settings:
    """A milder correction, for a fit whose variance would grow too fast under the usual one."""
    return {"bandwidth": replace(0.75 * fit.bandwidth, degrees=(degree,) * len(fit.bandwidth))}


def unchanged(fit: Any) -> Settings:
    """No correction at all."""
    return {"bandwidth": fit.bandwidth}


def fit_at_bandwidth(sample: Sample, bandwidth: Any, degree: int | None = None) -> LocalFit:
    """With no degree, it is the one that the bandwidth remembers."""
    window = Window(sample.columns, read_bandwidth(bandwidth, sample.columns), GAUSSIAN)
    degree = bandwidth.degrees[0] if degree is None else degree
    plan, count = Plan.of(bandwidth, len(sample)), len(window.continuous)
    smoother = Smoother.on(sample, window, degree, plan, BINS_PER_BANDWIDTH.get(count, 1.5))
    return LocalFit(sample, smoother)


def automatic_bandwidth(sample: Sample, degree: int, **options: Any) -> Bandwidth:
    """What "auto" chooses for a full kernel regression. The options go to ``choose_window``."""
    y = sample.y - sample.mean(sample.y)
    return choose_window(sample, y, degree, GAUSSIAN, **options).bandwidth


@dataclass(frozen=True, eq=False)
class Stages:
    """The user's bandwidths by stage, and what the first run settled for each named step.

    A model tells ``choose`` and ``run`` how to decide. Only a ``Tuner`` uses that; here they look
    up what it decided.
    """

    given: Mapping[str, Any] = field(default_factory=dict)
    settled: dict[str, Any] = field(default_factory=dict)

    def is_automatic(self, *stages: str) -> bool:
        """Whether the user left these to the library. Numbers ask for the textbook formula."""
        return all(is_automatic(self.given.get(stage, "auto")) for stage in stages)

    def choose(
        self,
        name: str,
        decide: Callable[[], Result],
        corrected: Callable[[Result], Result] | None = None,
    ) -> Result:
        """The choice that the first run settled on."""
        return self.settled[name]

    def run(
        self,
        name: str,
        step: Callable[..., Result],
        settings: Callable[[], Settings],
        corrected: Callable[[Result], Settings],
    ) -> Result:
        """The step, with the settings that the first run left for it."""
        return step(**self.settled[name])

    def once(self, key: Hashable, steps: Callable[[], Result]) -> Result:
        """Some steps, which a ``Tuner`` will not take again for the same key."""
        return steps()

    def additive(
        self, name: str, terms: Terms, bandwidth: Any = "auto", degree: Degree = "auto"
    ) -> AdditiveFit:
        """Smooth backfitting."""
        settings = {"bandwidth": bandwidth, "degree": degree}
        return self.run(name, partial(fit_smoothly, terms), lambda: settings, bias_corrected)

    def local(
        self,
        name: str,
        sample: Sample,
        bandwidth: Any,
        degree: int,
        narrow: float = 1.0,
        corrected: Callable[[LocalFit], Settings] = bias_corrected,
        **options: bool,
    ) -> LocalFit:
        """A full kernel regression. A bandwidth that "auto" chooses is multiplied by ``narrow``."""
        check_column_count(sample)

        def settings() -> Settings:
            chosen = isinstance(bandwidth, str)
            h = narrow * automatic_bandwidth(sample, degree, **options) if chosen else bandwidth
            return {"bandwidth": h, "degree": degree}

        return self.run(name, partial(fit_at_bandwidth, sample), settings, corrected)

    def first_stage(self, name: str, terms: Terms, how: FirstStageKind) -> Regression:
        """A regression that is ``"additive"``, ``"kernel"`` or ``"linear"``."""
        sample, bandwidth = terms.sample, self.given.get("first", "auto")
        if how != "kernel":
            return self.additive(name, Terms(sample) if how == "linear" else terms, bandwidth)
        if len(sample.columns) > MOST_QUADRATIC_COLUMNS:
            return self.local(name, sample, bandwidth, 1, corrected=partial(narrowed, 1))
        return self.local(name, sample, bandwidth, 1 + self.is_automatic("first"))


class Tuner(Stages):
    """The first run, which makes each choice and notes it. It is used once, and then dropped."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        self._taken: dict[Hashable, tuple[Any, dict[str, Any]]] = {}
        for bandwidth in given.values():
            if isinstance(bandwidth, str):
                check_option("bandwidth", bandwidth, ("auto",))

    def choose(
        self,
        name: str,
        decide: Callable[[], Result],
        corrected: Callable[[Result], Result] | None = None,
    ) -> Result:
        """Decide. Later runs get the same choice, or ``corrected`` of it."""
        choice = decide()
        self.settled[name] = corrected(choice) if corrected else choice
        return choice

    def run(
        self,
        name: str,
        step: Callable[..., Result],
        settings: Callable[[], Settings],
        corrected: Callable[[Result], Settings],
    ) -> Result:
        """Run the step. Later runs get the settings that ``corrected`` finds for its result."""
        result = step(**settings())
        self.settled[name] = corrected(result)
        return result

    def once(self, key: Hashable, steps: Callable[[], Result]) -> Result:
        """The tests that settle a model's options need its first stage, and so does its fit."""
        if key not in self._taken:
            self._taken[key] = steps(), dict(self.settled)
        result, settled = self._taken[key]
        self.settled.update(settled)
        return result

    def finished(self) -> Stages:
        return Stages(self.given, dict(self.settled))
