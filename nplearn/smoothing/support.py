"""The reading of a ``support`` argument."""

from typing import Any

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.precision import as_stored
from nplearn.core.sample import Sample


def read_support(support: Any, sample: Sample) -> Array:
    """A (low, high) row for each column; by default the range of the data."""
    observed = sample.limits
    if support is None:
        return observed
    limits = np.asarray(support)
    if limits.dtype.kind not in "iuf" or limits.shape not in [(2,), observed.shape]:
        raise ValueError(
            "support must be one (low, high) pair, or one for each "
            f"of {sample.names}; got {support!r}"
        )
    limits = as_stored(np.broadcast_to(limits, observed.shape).astype(float), observed)
    for name, (low, high), (least, most) in zip(sample.names, limits, observed, strict=True):
        if not -np.inf < low <= least <= most <= high < np.inf:
            raise ValueError(
                f"the support of {name!r}, [{low:g}, {high:g}], must be finite and hold its "
                f"data, [{least:g}, {most:g}]"
            )
    return limits
