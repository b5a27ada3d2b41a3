"""The lectures' check that the library computes the formula, whatever settings a student tries."""

import numpy as np
from numpy.typing import ArrayLike

from nplearn.smoothing.plan import EXACT_ROWS

# Binning moves the lectures' estimates by up to 1% of their size. A slip moves them by more.
CLOSE = 0.03


def assert_agrees(
    by_hand: ArrayLike, library: ArrayLike, *, rows: int, atol: float = 1e-10
) -> None:
    """Assert that the library's result, from a sample of ``rows`` rows, is that of our formula.

    It is silent if the two agree to rounding error, as ``np.testing.assert_allclose`` is. But
    the library leaves the formula on purpose in three cases. It bins a sample of over 2,000
    rows, it lowers the degree where a window is almost empty, and it gives NaN for what the data
    do not identify. So a gap is only reported if its median is under 3% of the largest value.
    A larger one is an ``AssertionError``.

    Examples
    --------
    >>> assert_agrees([1.0, 2.0], [1.0, 2.0], rows=500)
    >>> assert_agrees([1.0, 2.0], [1.002, 2.004], rows=5000)
    Close, but not equal: the gap is typically 0.003, and at most 0.004.
    That is expected, as the library bins a sample of over 2,000 rows.
    """
    ours, theirs = np.broadcast_arrays(np.asarray(by_hand, float), np.asarray(library, float))
    answered = ~np.isnan(theirs)
    if not answered.all():
        print(f"The library has no answer at {np.sum(~answered)} of {theirs.size} points.")
        ours, theirs = ours[answered], theirs[answered]
    if np.allclose(ours, theirs, rtol=1e-7, atol=atol):
        return
    gaps = np.nan_to_num(np.abs(ours - theirs), nan=np.inf, posinf=np.inf)
    sizes = f"the gap is typically {np.median(gaps):.1g}, and at most {gaps.max():.1g}."
    if np.median(gaps) > CLOSE * np.abs(theirs).max():
        raise AssertionError(f"the library does not agree with the formula: {sizes}")
    print(f"Close, but not equal: {sizes}")
    if rows > EXACT_ROWS:
        print(f"That is expected, as the library bins a sample of over {EXACT_ROWS:,} rows.")
    else:
        print("If you have not changed the formula, some window is almost empty.")
