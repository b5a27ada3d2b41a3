"""A figure that checks a fit's residuals. It is imported on first use, as it needs matplotlib."""

from typing import Any

import numpy as np
from scipy import special

from nplearn.core.arrays import Array, mid_ranks
from nplearn.core.drawing import as_text, draw_points, fit_ticks, legend, panels, thinned
from nplearn.core.sample import Sample
from nplearn.core.scores import cluster_scores

REFERENCE = {"color": "black", "linestyle": "--", "linewidth": 1}


def _draw_means(ax: Any, sample: Sample, x: Array, values: Array) -> None:
    """The means of some values in groups of equal size along x, with two standard errors."""
    count = int(np.clip(len(x) // 40, 3, 20))
    group = np.unique((count * mid_ranks(x)).astype(int), return_inverse=True)[1]
    mass = np.bincount(group, sample.weights)
    centres, means = (np.bincount(group, sample.weights * v) / mass for v in (x, values))
    scores = cluster_scores(sample, values - means[group]) @ np.eye(len(mass))[group]
    errors = 2 * np.linalg.norm(scores, axis=0) / mass
    ax.errorbar(centres, means, errors, fmt="o", markersize=3, label="group mean ± 2 s.e.")


def draw_residuals(
    sample: Sample, fitted: Array, variance: Array, is_binary: bool, axes: Any
) -> Array:
    """Residuals and their size against the fit, and then their quantiles or a calibration."""
    axes, name = panels(3, axes), as_text(sample.response)
    residuals = (sample.y - fitted) / np.sqrt(np.maximum(variance, 1e-12))
    residuals /= np.sqrt(sample.mean_square(residuals)) or 1
    shown = {"standardised residual": (residuals, 0), "squared residual": (residuals**2, 1)}
    for ax, (label, (values, expected)) in zip(axes, shown.items(), strict=False):
        _draw_means(ax, sample, fitted, values)
        ax.axhline(expected, **REFERENCE)
        if not is_binary:  # a binary response's residuals lie on two curves, and show nothing
            low, high = np.quantile(values, [0.0025, 0.9975] if not expected else [0, 0.95])
            ax.set_ylim(min(low, ax.get_ylim()[0]), max(high, ax.get_ylim()[1]))
            draw_points(ax, fitted, values)
        ax.set(xlabel=f"fitted {name}", ylabel=label)
    if is_binary:
        _draw_means(axes[2], sample, fitted, sample.y)
        axes[2].set(xlabel=f"fitted {name}", ylabel=f"observed {name}")
    else:
        # The extremes are what this panel is for, so thinning must keep them.
        ordered, n = np.sort(residuals), len(residuals)
        kept = np.union1d(thinned(np.arange(n)), np.r_[: min(n, 50), max(n - 50, 0) : n])
        axes[2].plot(special.ndtri((kept + 0.5) / n), ordered[kept], ".", markersize=3)
        axes[2].set(xlabel="normal quantile", ylabel="standardised residual")
    middle = float(np.mean(axes[2].get_xlim()))
    axes[2].axline((middle, middle), slope=1, **REFERENCE)
    for ax in axes:
        fit_ticks(ax)
    legend(axes[0])
    return axes
