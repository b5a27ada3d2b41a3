"""The smoothing steps of a model, run once to choose bandwidths and again to resample."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

from nplearn.additive.fit import AdditiveFit
from nplearn.additive.hypotheses import interactions, quick_pvalue
from nplearn.additive.model import Model
from nplearn.additive.smooth_backfitting import fit_smoothly
from nplearn.core.cautions import check_option
from nplearn.core.options import FirstStageKind
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth, is_automatic, join, read_bandwidth
from nplearn.smoothing.kernels import KERNELS
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.regression import check_column_count, choose_window
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.window import Window

GAUSSIAN = KERNELS["gaussian"]
CLEAR_EVIDENCE = 0.002  # the p-value below which a default gives up additivity
MOST_KERNEL_LEVELS = 5  # of a category, in a kernel regression that a default chooses
MOST_QUADRATIC_COLUMNS, MOST_ROWS_TO_REFIT = 4, 1_000
Regression = AdditiveFit | LocalFit


@dataclass
class Stages:
    """Bandwidths by stage name. A stage that has none chooses its own.

    Each stage notes in ``twins`` the bandwidths of its less biased twin, with which the
    draws refit it. Any other choice that the data decide is made once, and kept in ``choices``.
    """

    given: dict[str, Any] = field(default_factory=dict)
    twins: dict[str, Bandwidth] = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)
    is_twin: bool = False
    is_draw: bool = False

    def twin(self, is_draw: bool = False) -> "Stages":
        return replace(self, is_twin=True, is_draw=is_draw)

    def at(self, stage: str, bandwidth: Any) -> "Stages":
        """The same, with this bandwidth given for one stage."""
        return replace(self, given=self.given | {stage: bandwidth})

    def bandwidth(self, stage: str) -> Any:
        given = (self.twins if self.is_twin else self.given).get(stage, "auto")
        if isinstance(given, str):
            check_option("bandwidth", given, ("auto",))
        return given

    def is_automatic(self, *stages: str) -> bool:
        """Whether the user left these to the library. Numbers ask for the textbook formula."""
        return all(is_automatic(self.given.get(stage, "auto")) for stage in stages)

    def choose(self, name: str, decide: Callable[[], Any]) -> Any:
        """What ``decide`` says for the fit itself; its twin and the draws do the same."""
        if not self.is_twin:
            self.choices[name] = decide()
        return self.choices[name]

    def note(self, stage: str, smoothers: list[Smoother]) -> None:
        if not self.is_twin:
            self.twins[stage] = join([s.less_biased().bandwidth for s in smoothers])

    def additive(self, stage: str, model: Model, degree: Any = "auto") -> AdditiveFit:
        """Smooth backfitting. Draws give only a variance, which coarse bins hardly change."""
        model = replace(model, coarse_pairs=True) if self.is_draw else model
        fit = fit_smoothly(model, self.bandwidth(stage), "auto" if self.is_twin else degree)
        self.note(stage, fit.solution.smoothers)
        return fit

    def local(
        self, stage: str, sample: Sample, degree: int, narrow: float = 1.0, **choice: bool
    ) -> LocalFit:
        """A full kernel regression.

        An automatic bandwidth is multiplied by ``narrow``; other keywords go to its choice.
        """
        check_column_count(sample)
        given = self.bandwidth(stage)
        if isinstance(given, str):
            window = choose_window(
                sample,
                sample.y - sample.mean(sample.y),
                degree,
                GAUSSIAN,
                discrete="li-racine",
                **choice,
            )
            given = narrow * window.bandwidth
        window = Window(sample.columns, read_bandwidth(given, sample.columns), GAUSSIAN)
        degree = given.degrees[0] if self.is_twin else degree
        # Draws give only a variance, which coarse cells hardly change.
        cells = {1: 10, 2: 1.5, 3: 1, 4: 0.8} if self.is_draw else {1: 10, 2: 3}
        fit = LocalFit.of(sample, window, degree, cells.get(len(window.continuous), 1.5))
        self.note(stage, [fit.smoother])
        return fit

    def _kernel_first_stage(self, stage: str, sample: Sample) -> LocalFit:
        if len(sample.columns) <= MOST_QUADRATIC_COLUMNS:
            return self.local(stage, sample, 1 + self.is_automatic(stage))
        # In more dimensions no rows share a cell, so each refit costs n² times the parameters.
        if self.is_twin and len(sample) > MOST_ROWS_TO_REFIT:
            raise ValueError(
                f"bands with a kernel first stage of over {MOST_QUADRATIC_COLUMNS} columns take at "
                f"most {MOST_ROWS_TO_REFIT:,} rows, and there are {len(sample):,}. Use an additive "
                "first stage"
            )
        fit = self.local(stage, sample, 1)
        if not self.is_twin:
            self.twins[stage] = replace(0.75 * fit.bandwidth, degrees=(1,) * len(sample.columns))
        return fit

    def regress(self, stage: str, model: Model, how: str) -> Regression:
        """A first stage: ``"additive"``, ``"kernel"`` or ``"linear"``."""
        if how == "kernel":
            return self._kernel_first_stage(stage, model.sample)
        return self.additive(stage, Model(model.sample, ()) if how == "linear" else model)


def layout(sample: Sample, linear: tuple[str, ...], pairs: Any = ()) -> Model:
    """An additive model in which those of ``linear`` that are present are straight."""
    return Model.of(sample, [name for name in linear if name in sample.names], pairs)


def settle_first_stage(how: str, model: Model, leading: int | None = None) -> str:
    """Resolve "auto": additive, unless up to three columns clearly interact."""
    check_option("first_stage", how, FirstStageKind)
    if how != "auto":
        return how
    return "kernel" if few_columns(model) and interacts(model, leading) else "additive"


def few_columns(model: Model) -> bool:
    """Whether a full kernel regression could take the place of this additive one."""
    levels = [len(model.sample.columns[j].levels) for j in model.linear]
    suited = all(0 < count <= MOST_KERNEL_LEVELS for count in levels)
    return 2 <= len(model.sample.columns) <= 3 and bool(model.terms) and suited


def interacts(model: Model, leading: int | None = None) -> bool:
    """Whether any two columns clearly interact, one of them among the ``leading`` few if given."""
    count = len(model.sample.columns)
    pairs: list[tuple[int, ...]] = [
        pair for pair in combinations(range(count), 2) if pair[0] < (leading or count)
    ]
    return quick_pvalue(model, interactions(model, pairs)) < CLEAR_EVIDENCE


def settle_joint(joint: str | None, model: Model, candidates: list[int]) -> str | None:
    """Resolve "auto": the smooth covariate that most clearly interacts with column 0."""
    names = model.sample.names
    smooth = [j for j in candidates if j in model.smooth]
    if joint != "auto" or "auto" in names:
        joint = None if joint is None else str(joint)
        check_option("joint", joint, ("auto", None, *(names[j] for j in smooth)))
        return joint
    pvalues = {names[j]: quick_pvalue(model, interactions(model, [(0, j)])) for j in smooth}
    best = min(pvalues, key=pvalues.__getitem__, default=None)
    return best if best and pvalues[best] * len(pvalues) < CLEAR_EVIDENCE else None
