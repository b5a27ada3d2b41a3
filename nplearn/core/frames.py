"""From whatever the user passed to pandas tables that share one index."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from nplearn.core.arrays import Data

DEFAULT_NAMES = {"X": "x", "instruments": "z", "covariates": "w"}
FAMILIAR = (list, tuple, range, np.ndarray, pd.Index, pd.api.extensions.ExtensionArray)
LABELLED = (pd.Series, pd.DataFrame)


def has_column_names(data: Data) -> bool:
    """Whether ``data`` is a frame or a dictionary of columns."""
    # Asking the type does not mistake a Series with a row called "columns" for a frame.
    return isinstance(data, Mapping) or hasattr(type(data), "columns")


def as_series(data: Data) -> pd.Series:
    """One column. From polars and its like, it keeps its name, its levels and its time zone."""
    if isinstance(data, pd.Series):
        return data
    if isinstance(data, FAMILIAR) or np.isscalar(data):
        return pd.Series(data)
    import narwhals as nw

    column = nw.from_native(data, series_only=True, pass_through=True)
    if not isinstance(column, nw.Series):
        return pd.Series(data, name=getattr(data, "name", None))
    # Polars' own to_pandas would need pyarrow.
    series, dtype = pd.Series(column.to_numpy(), name=column.name), column.dtype
    if isinstance(dtype, nw.Enum):
        return series.astype(pd.CategoricalDtype(dtype.categories, ordered=True))
    if isinstance(dtype, nw.Categorical):
        return series.astype("category")
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return series.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    return series


def _table(data: Data, argument: str) -> pd.DataFrame:
    """Anything but a dictionary, as a DataFrame. Unnamed columns are x0, x1, ..."""
    stem = DEFAULT_NAMES.get(argument, argument)
    if isinstance(data, str):
        raise TypeError(f"{argument} must be data, such as df[{data!r}], not its name")
    if isinstance(data, pd.DataFrame):
        return data
    if has_column_names(data):
        import narwhals as nw

        if isinstance(table := nw.from_native(data), nw.LazyFrame):
            raise TypeError(f"{argument} is a lazy frame: collect it first")
        return pd.DataFrame({c.name: as_series(c.to_native()) for c in table.iter_columns()})
    if (dimensions := len(np.shape(data))) > 2:
        raise ValueError(f"{argument} must have 1 or 2 dimensions, not {dimensions}")
    if dimensions == 2:
        frame = pd.DataFrame(data, copy=False).infer_objects()
        return frame.add_prefix(stem) if frame.shape[1] > 1 else frame.set_axis([stem], axis=1)
    series = as_series(data)
    return series.to_frame(stem if series.name in (None, "") else series.name)


class _Piece(NamedTuple):
    """An argument, or one entry of an argument that is a dictionary."""

    argument: str
    title: str  # what a message calls it
    frame: pd.DataFrame
    has_labels: bool


def _pieces(data: Data, argument: str) -> list[_Piece]:
    if not isinstance(data, Mapping):
        return [_Piece(argument, argument, _table(data, argument), isinstance(data, LABELLED))]
    if not data:
        raise ValueError(f"{argument} has no columns")
    pieces = []
    for key, values in data.items():
        title = f"{argument}[{key!r}]"
        column = one_column(_table([values] if np.ndim(values) == 0 else values, title), title)
        frame = column.to_frame(str(key))
        pieces.append(_Piece(argument, title, frame, isinstance(values, LABELLED)))
    return pieces


def _same_rows(index: pd.Index, other: pd.Index) -> bool:
    """Whether both hold the same labels once each, in any order."""
    are_unique = index.is_unique and other.is_unique
    return len(index) == len(other) and are_unique and bool(other.isin(index).all())


def _in_the_order_of(first: _Piece, piece: _Piece, unlabelled: list[str]) -> pd.DataFrame:
    index, own = first.frame.index, piece.frame.index
    if own.identical(index):
        return piece.frame
    if not piece.has_labels or own.equals(index):
        return piece.frame.set_axis(index)
    if not _same_rows(index, own):
        raise ValueError(
            f"the index labels of {piece.title} do not match those of {first.title}. Select "
            "the same rows in both, or pass arrays to match by position"
        )
    if unlabelled:
        raise ValueError(
            f"{first.title} and {piece.title} are in different row orders, so "
            f"{unlabelled[0]}, which has no index labels, cannot be matched to them"
        )
    return piece.frame.reindex(index)


def align(inputs: Mapping[str, Data]) -> dict[str, pd.DataFrame]:
    """The inputs that are not None, as frames with one index and with text for column names.

    pandas objects are matched by label, inside a dictionary too, and everything else by position.
    """
    given = {argument: data for argument, data in inputs.items() if data is not None}
    pieces = [piece for argument, data in given.items() for piece in _pieces(data, argument)]
    if len({len(piece.frame) for piece in pieces}) > 1:
        sizes = ", ".join(f"{piece.title} has {len(piece.frame)}" for piece in pieces)
        raise ValueError(f"the inputs must have the same number of rows: {sizes}")
    first = next((piece for piece in pieces if piece.has_labels), pieces[0])
    unlabelled = [piece.title for piece in pieces if not piece.has_labels]
    frames = {}
    for argument in given:
        own = [_in_the_order_of(first, p, unlabelled) for p in pieces if p.argument == argument]
        frame = own[0] if len(own) == 1 else pd.concat(own, axis=1)
        if not all(type(name) is str for name in frame.columns.tolist()):
            frame = frame.rename(columns=str)
        frames[argument] = frame
        if frame.columns.has_duplicates:
            repeated = frame.columns[frame.columns.duplicated()][0]
            raise ValueError(f"{argument} has more than one column named {repeated!r}")
    return frames


def as_frame(data: Data, argument: str) -> pd.DataFrame:
    """One argument as a DataFrame."""
    if data is None:
        raise TypeError(f"{argument} must be data, not None")
    return align({argument: data})[argument]


def has_index_labels(data: Data) -> bool:
    """Whether ``data`` is a pandas object, or a dictionary that holds one."""
    parts = data.values() if isinstance(data, Mapping) else [data]
    return any(isinstance(part, LABELLED) for part in parts)


def in_one_order(*points: Data) -> list[Data]:
    """The arguments of a function, with pandas objects on the same rows put in the same order."""
    first = next((p.index for p in points if isinstance(p, LABELLED)), None)

    def is_shuffled(p: Data) -> bool:
        return isinstance(p, LABELLED) and not p.index.equals(first) and _same_rows(first, p.index)

    return [p.reindex(first) if is_shuffled(p) else p for p in points]


def renamed(data: Data, argument: str, name: str) -> dict[str, Data]:
    """A one-column argument under another name, with its index labels if it had any."""
    column = one_column(as_frame(data, argument), argument)
    return {name: column if has_index_labels(data) else column.array}


def one_column(frame: pd.DataFrame, argument: str) -> pd.Series:
    """The only column of ``frame``."""
    if frame.shape[1] != 1:
        raise ValueError(f"{argument} must be one column, not {frame.shape[1]}")
    return frame.iloc[:, 0]
