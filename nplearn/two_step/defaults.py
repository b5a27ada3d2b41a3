"""The terms of a stage, and the tests by which a default gives up additivity."""

from itertools import combinations
from typing import Any

from nplearn.additive.hypotheses import interactions, quick_pvalue
from nplearn.additive.terms import Terms
from nplearn.core.cautions import check_option
from nplearn.core.options import FirstStageKind
from nplearn.core.sample import Sample

CLEAR_EVIDENCE = 0.002  # the p-value below which a default gives up additivity
MOST_KERNEL_LEVELS = 5  # of a category, in a kernel regression that a default chooses


def terms_of(sample: Sample, linear: tuple[str, ...], pairs: Any = ()) -> Terms:
    """An additive model in which those of ``linear`` that are present are straight."""
    return Terms.of(sample, [name for name in linear if name in sample.names], pairs)


def settle_first_stage(
    how: FirstStageKind, terms: Terms, leading: int | None = None
) -> FirstStageKind:
    """Resolve "auto": additive, unless up to three columns clearly interact."""
    check_option("first_stage", how, FirstStageKind)
    if how != "auto":
        return how
    return "kernel" if few_columns(terms) and interacts(terms, leading) else "additive"


def few_columns(terms: Terms) -> bool:
    """Whether a full kernel regression could take the place of this additive one."""
    levels = [len(terms.sample.columns[j].levels) for j in terms.linear]
    suited = all(0 < count <= MOST_KERNEL_LEVELS for count in levels)
    suited = suited and not terms.sample.effects
    return 2 <= len(terms.sample.columns) <= 3 and bool(terms.smooth) and suited


def interacts(terms: Terms, leading: int | None = None) -> bool:
    """Whether any two columns clearly interact, one of them among the ``leading`` few if given."""
    count = len(terms.sample.columns)
    pairs: list[tuple[int, ...]] = [
        pair for pair in combinations(range(count), 2) if pair[0] < (leading or count)
    ]
    return quick_pvalue(terms, interactions(terms, pairs)) < CLEAR_EVIDENCE


def settle_joint(joint: str | None, terms: Terms, candidates: list[int]) -> str | None:
    """Resolve "auto": the smooth covariate that most clearly interacts with column 0."""
    names = terms.sample.names
    smooth = [j for j in candidates if j in terms.smooth_columns]
    if joint != "auto" or "auto" in names:
        joint = None if joint is None else str(joint)
        free = [j for j in candidates if j in smooth or terms.sample.columns[j].levels]
        check_option("joint", joint, ("auto", None, *(names[j] for j in free)))
        if joint is not None:
            # This refuses a level that is too small for a curve.
            Terms.of(terms.sample, pairs=[(names[0], joint)])
        return joint
    pvalues = {names[j]: quick_pvalue(terms, interactions(terms, [(0, j)])) for j in smooth}
    best = min(pvalues, key=pvalues.__getitem__, default=None)
    return best if best and pvalues[best] * len(pvalues) < CLEAR_EVIDENCE else None
