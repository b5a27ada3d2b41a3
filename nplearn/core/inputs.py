"""Checks on the aligned inputs as a whole, and the reading of new points."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array, Data
from nplearn.core.cautions import check_option
from nplearn.core.columns import Column
from nplearn.core.frames import as_frame, as_series, has_column_names
from nplearn.core.options import Missing

EXPLANATORY = ("X", "covariates", "instruments")
NUMBER_KINDS = "biuf"  # numpy's codes for booleans, integers and floats
GLANCE = 500  # so many rows tell nearly any two columns apart


def _floats(column: pd.Series) -> Array:
    return column.to_numpy(float, na_value=np.nan)


def _where_both_are_finite(first: pd.Series, second: pd.Series) -> tuple[Array, Array]:
    a, b = _floats(first), _floats(second)
    both = np.isfinite(a) & np.isfinite(b)
    return a[both], b[both]


def _are_copies(first: pd.Series, second: pd.Series, in_any_units: bool) -> bool:
    """Whether two numeric columns vary, and are the same wherever both are present."""
    a, b = _where_both_are_finite(first, second)
    if len(a) < 3 or not (np.ptp(a) and np.ptp(b)):
        return False
    return abs(np.corrcoef(a, b)[0, 1]) > 1 - 1e-12 if in_any_units else np.array_equal(a, b)


def _is_a_transformation(first: pd.Series, second: pd.Series) -> bool:
    """Whether one column is a curved, increasing function of the other, such as its logarithm."""
    if not {first.dtype.kind, second.dtype.kind} <= set(NUMBER_KINDS):
        return False
    a, b = _where_both_are_finite(first, second)
    order = np.argsort(a)
    rise_together = np.array_equal(np.sign(np.diff(a[order])), np.sign(np.diff(b[order])))
    return rise_together and len(np.unique(a)) > 2 and not _are_copies(first, second, True)


def _suspects(columns: list[pd.Series]) -> Array:
    """Which pairs of columns could be copies, at a glance at a few rows."""
    step = 1 + len(columns[0]) // GLANCE
    numeric = [j for j, column in enumerate(columns) if column.dtype.kind in NUMBER_KINDS]
    glance = np.array([columns[j].array[::step].to_numpy(float, na_value=np.nan) for j in numeric])
    suspects = np.zeros((len(columns), len(columns)), dtype=bool)
    if numeric:
        glance = glance[:, np.isfinite(glance).all(axis=0)]
        # A rare dummy may be constant there. Its correlation is then NaN, and clears nothing.
        with np.errstate(all="ignore"):
            glance -= glance.sum(axis=1, keepdims=True) / glance.shape[1]
            glance /= np.linalg.norm(glance, axis=1, keepdims=True)
            unlike = (np.abs(glance @ glance.T) < 0.999) & bool(glance.size)
        suspects[np.ix_(numeric, numeric)] = ~unlike
    return suspects


def refuse_repeats(frames: Mapping[str, pd.DataFrame], regressors: Sequence[str]) -> None:
    """Refuse a variable that has two roles, such as y among its own covariates.

    Arrays have no names to give that away, so the values are compared too.
    """
    roles = [(role, name) for role in (*regressors, "y") for name in frames.get(role, ())]
    if len(roles) < 3:
        return  # a curve of y against itself alone is a harmless check
    columns = [frames[role][name] for role, name in roles]
    suspects = _suspects(columns)
    for j, k in combinations(range(len(roles)), 2):
        (role, name), (other, other_name) = roles[j], roles[k]
        if role == other or (other == "y" and role not in EXPLANATORY):
            continue
        # A y that is exactly a line in one column of X is a test of the fit, not a slip.
        in_any_units = (role, other) != ("X", "y")
        copied = suspects[j, k] and _are_copies(columns[j], columns[k], in_any_units)
        if other != "y" and (copied or name == other_name):
            raise ValueError(
                f"column {other_name!r} of {other} repeats {name!r} of {role}. A variable can "
                "have only one role, so drop it from one of them; if they differ, rename one"
            )
        # A transformed y keeps its name. So does a lag of y, which is a sound covariate.
        if copied or (name == other_name and _is_a_transformation(columns[j], columns[k])):
            raise ValueError(
                f"{role} includes the response y, as its column {name!r}. Use {role} without "
                "that column, since a variable cannot explain itself"
            )


def complete_rows(
    frames: dict[str, pd.DataFrame], missing: Missing
) -> tuple[dict[str, pd.DataFrame], int]:
    """The frames without their incomplete rows, and how many those were."""
    check_option("missing", missing, Missing)
    incomplete = np.zeros(len(next(iter(frames.values()))), dtype=bool)
    for frame in frames.values():
        if not (absent := frame.isna().to_numpy(bool)).any():
            continue
        if missing == "raise":
            j = absent.any(axis=0).argmax()
            raise ValueError(
                f"column {frame.columns[j]!r} has {absent[:, j].sum()} missing (NaN) values. Fill "
                "them, or pass missing='drop' to leave those rows out"
            )
        incomplete |= absent.any(axis=1)
    if incomplete.any():
        frames = {name: frame[~incomplete] for name, frame in frames.items()}
    return frames, int(incomplete.sum())


def one_row_as_table(data: Data, columns: int) -> Data:
    """The data, or a table of them if they are one row: a Series from df.iloc[i], or a list."""
    if columns > 1 and not has_column_names(data) and np.ndim(data) == 1:
        return data.to_dict() if isinstance(data, pd.Series) else [as_series(data).tolist()]
    return data


def encode_points(data: Data, columns: Sequence[Column]) -> Array:
    """New values of the fitted columns as a matrix: by name if they have names."""
    names = [column.name for column in columns]
    data = one_row_as_table(data, len(names))
    frame = as_frame(data, "X")
    # A frame cannot be matched by name to a fit on an unnamed array.
    unnamed = names in (["x"], [f"x{j}" for j in range(len(names))])
    absent = [name for name in names if name not in frame]
    if has_column_names(data) and not absent:
        frame = frame[names]
    elif has_column_names(data) and not unnamed:
        raise ValueError(f"the new data lack the columns {absent}")
    if frame.shape[1] != len(names):
        raise ValueError(f"expected the columns {names}, got {frame.shape[1]} columns")
    encoded = [column.encode(frame.iloc[:, j]) for j, column in enumerate(columns)]
    return np.array(encoded).T
