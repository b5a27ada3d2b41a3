"""Text that would silently become dummies, although it holds numbers, dates or misspelt levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from numbers import Number
from typing import Any

import pandas as pd

_DIGITS = r"\d[\d.,'’\s]*(?:[eE][+−-]?\d+)?"
# Any sign or currency symbol may lead. A "<" or a trailing "+" marks a bracket, which is a level.
_AMOUNT = rf"[^\w<>≤≥#]*{_DIGITS}"
NUMBER = re.compile(rf"{_AMOUNT}[\s%$€£¥°)]*")
QUANTITY = re.compile(rf"{_AMOUNT}([^\W\d][^\d]*?)s?\.?\s*")  # the group is the unit
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    r"\s*(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T].*)?"  # 2020-01-31, 31/01/20 10:15
    r"|\d{4}(?:[-/]|[-/ ]?[QMW])\d\d?|(?:Q\d\W?|\d\d?/)\d{4}"  # 2020-01, 2020Q1, 01/2020
    rf"|(?:[a-z]+\W+)?(?:\d+\W*)?{_MONTH}\W*\d\d?(?:\d\d|\W+\d{{4}})?(?:\W+\d+:.*)?"  # 31jan2020
    r"|\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?)\s*",
    re.IGNORECASE,
)
DASHES = "−–—‐"  # what word processors and web pages put for a minus
DOZENS = 24  # so many distinct numbers are more likely a quantity than labels
IF_CODES = "If these are labels of categories, say so with astype('category')"


def _conversion(cell: str) -> str:
    """How to make a number of a cell that ``pd.to_numeric`` cannot read."""
    if not any(character.isdigit() for character in cell):
        return "If such cells are missing values, use pd.to_numeric(column, errors='coerce')"
    if dash := re.search(f"[{DASHES}]", cell):
        return f"If its dash is a minus, use pd.to_numeric(column.str.replace({dash[0]!r}, '-'))"
    if cell.strip().startswith("("):
        return "If brackets mean a negative amount, replace them by a minus, then use pd.to_numeric"
    extra = re.search(r"[^\d.+-]+", cell)
    if extra is None or extra[0] == ",":
        return "Read the file with the right decimal= and thousands= in pd.read_csv"
    return f"If all are in one unit, use pd.to_numeric(column.str.replace({extra[0]!r}, ''))"


def _mostly_numbers(cells: list[str]) -> bool:
    """Whether over half are numbers, counting those with a unit that three or more share."""
    units = Counter(found[1].lower() for cell in cells if (found := QUANTITY.fullmatch(cell)))
    with_unit = max(units.values(), default=0)
    plain = sum(NUMBER.fullmatch(cell) is not None for cell in cells)
    return plain + (with_unit if with_unit >= 3 else 0) > len(cells) / 2


def refuse_text_values(distinct: Sequence[Any], name: str) -> None:
    """Refuse the distinct values of a text column, if most of them are numbers or dates."""
    cells = [str(value) for value in distinct]
    dates = [cell for cell in cells if DATE.fullmatch(cell)]
    # Two dates make the same dummy whether or not they are read as dates.
    if len(dates) > max(len(cells) / 2, 2):
        odd = [cell for cell in cells if not DATE.fullmatch(cell)]
        raise ValueError(
            f"column {name!r} holds dates as text, such as {dates[0]!r}"
            + (f", and also {odd[0]!r}" if odd else "")
            + f". Use pd.to_datetime(column), with format= if the day comes first. {IF_CODES}"
        )
    if _mostly_numbers(cells):
        read = pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce")
        unread = [cell for cell, failed in zip(cells, read.isna(), strict=True) if failed]
        # A cell with digits goes first, as errors="coerce" would throw its value away.
        cell = max(unread, key=lambda cell: any(map(str.isdigit, cell)), default=None)
        problem = (
            f"such as {cells[0]!r}. Use pd.to_numeric(column)"
            if cell is None
            else f"and the cell {cell!r} is not a plain number. {_conversion(cell)}"
        )
        raise ValueError(f"column {name!r} holds numbers as text, {problem}. {IF_CODES}")


def refuse_labelled_numbers(dtype: pd.CategoricalDtype, name: str) -> None:
    """Refuse a categorical that is a numeric column with a label on some of its values.

    That is what ``pd.read_stata`` makes of an age in which 99 is labelled "refused". If no row
    has that value, it still makes an ordered categorical, with a level for every age.
    """
    categories = dtype.categories.tolist()
    labels = [c for c in categories if isinstance(c, str) and not NUMBER.fullmatch(c)]
    numbers = sum(isinstance(category, Number) for category in categories)
    if labels and (numbers or len(categories) - len(labels) >= max(DOZENS, 4 * len(labels))):
        raise ValueError(
            f"column {name!r} is a categorical that mixes numbers with labels such as "
            f"{labels[0]!r}. To keep the labelled values as numbers, use pd.read_stata(..., "
            "convert_categoricals=False); to make them missing, pd.to_numeric(column, "
            "errors='coerce'). If every value is a category, give every one a label"
        )
    if dtype.ordered and numbers >= DOZENS:
        raise ValueError(
            f"column {name!r} is an ordered categorical of {numbers} numbers, such as "
            f"{categories[0]!r}, as pd.read_stata makes of a column that has value labels. Use "
            "astype(float). If you want a level for each, use column.cat.rename_categories(str)"
        )


def _spelling(label: Any) -> str:
    """The label without case, spaces, invisible marks or a choice of Unicode form."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    # A space between digits keeps "1 12" apart from "11 2".
    text = re.sub(r"(?<=\d)\s+(?=\d)", "|", text)
    return re.sub(r"[\s\u00ad\u200b-\u200f\ufeff]", "", text)


def refuse_respelt_labels(distinct: Sequence[Any], name: str) -> None:
    """Refuse two labels that are probably one, since each would get its own dummy or cluster."""
    seen: dict[str, Any] = {}
    for label in distinct:
        if (first := seen.setdefault(_spelling(label), label)) is not label:
            raise ValueError(
                f"column {name!r} has the labels {first!a} and {label!a}, which differ only in "
                "case, spaces, Unicode form or type. Spell them alike, as with column.astype(str)"
                ".str.normalize('NFKC').str.strip().str.lower(). If they are really different, "
                "say so with astype('category')"
            )
