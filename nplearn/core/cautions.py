"""The warnings that nplearn issues, and the checks on its options."""

import inspect
import warnings
from numbers import Integral, Real
from typing import Any, get_args


class NplearnWarning(UserWarning):
    """The base of every warning from nplearn."""


class ExtrapolationWarning(NplearnWarning):
    """A curve was asked for its value beyond the data or in a gap."""


class SupportWarning(NplearnWarning):
    """An estimate leans on a region where there are no data."""


class ConvergenceWarning(NplearnWarning):
    """An iteration stopped before it had converged."""


class ConcurvityWarning(NplearnWarning):
    """One term of an additive model can nearly be written with the others."""


class SeparationWarning(NplearnWarning):
    """A binary response or a count never varies in some rows, so their index is not finite."""


class WeakInstrumentWarning(NplearnWarning):
    """The instruments say little about the endogenous variable."""


class IdentificationWarning(NplearnWarning):
    """The data do not identify a quantity, which is therefore NaN."""


class ResamplingWarning(NplearnWarning):
    """Some bootstrap draws failed and were left out."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line of the user's code that called into nplearn."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("nplearn", "functools")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def check_option(name: str, value: Any, allowed: Any) -> None:
    """Refuse a value that is not in ``allowed``, which is a ``Literal`` or a collection."""
    allowed = get_args(allowed) or allowed
    if not isinstance(value, str | Integral | None) or value not in allowed:
        choices = ", ".join(map(repr, allowed))
        raise ValueError(f"{name} must be one of {choices}; got {value!r}")


def check_count(name: str, value: Any, least: int, most: float = float("inf")) -> None:
    """Refuse anything but a whole number from ``least`` to ``most``."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"at least {least}" if most == float("inf") else f"{least} to {most}"
        raise ValueError(f"{name} must be a whole number, {limits}; got {value!r}")


def check_between(name: str, value: Any, low: float, high: float) -> None:
    """Refuse anything but a number from ``low`` to ``high``."""
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low} to {high}; got {value!r}")
