"""What the lectures need beside the estimators: data, designs, sliders and checks."""

from nplearn.course import designs
from nplearn.course.agreement import assert_agrees
from nplearn.course.datasets import load, provenance
from nplearn.course.figures import COLOURS, DATA, TRUTH, setup, show
from nplearn.course.simulation import monte_carlo
from nplearn.course.solved import check, progress

__all__ = [
    "COLOURS",
    "DATA",
    "TRUTH",
    "assert_agrees",
    "check",
    "designs",
    "load",
    "monte_carlo",
    "progress",
    "provenance",
    "setup",
    "show",
]
