"""A summary as a table for a journal. It needs no package but booktabs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

ESCAPES = str.maketrans(
    {symbol: "\\" + symbol for symbol in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these two would be read as options of the \\ before them.
        "[": "{[}",
        "*": "{*}",
        "²": r"\textsuperscript{2}",
        "\n": " ",
    }
)
HEADINGS = {
    "estimate": "Estimate",
    "std_error": "Std.\\ error",
    "lower": "Lower",
    "upper": "Upper",
    "pvalue": "$p$",
    "statistic": "$F$",
    "edf": "Degrees of freedom",
}
IN_ITS_UNITS = ("estimate", "std_error", "lower", "upper")
LONG_LABEL, LONG_VALUE = 24, 40  # in characters; longer ones are wrapped


def escaped(text: Any) -> str:
    return str(text).translate(ESCAPES)


def _capitalised(text: str) -> str:
    return escaped(text[:1].upper() + text[1:])


def _decimals(value: float, digits: int) -> int:
    """How many decimals show this many significant digits."""
    is_usable = np.isfinite(value) and value != 0
    return max(digits - 1 - int(np.floor(np.log10(abs(value)))), 0) if is_usable else digits


def _power(error: float) -> int:
    return 3 * int(np.log10(error) // 3) if 0 < error < 1e-4 or 1e5 < error < np.inf else 0


def _number(value: float, decimals: int) -> tuple[str, str]:
    """A number as mathematics, split at its decimal point."""
    if not np.isfinite(value):
        return r"\mbox{--}", ""
    if decimals > 7 or abs(value) >= 1e10:
        digits, power = f"{value:.2e}".split("e")
        return digits[:-3], rf"{digits[-3:]}\times10^{{{int(power)}}}"
    whole, point, fraction = f"{value:z,.{decimals}f}".partition(".")
    return whole.replace(",", "{,}"), point + fraction


def _cells(table: pd.DataFrame, name: str) -> list[str]:
    """One column, padded on the right so that its decimal points line up."""
    values = table[name]
    if values.dtype.kind not in "iuf":
        return list(map(escaped, values))
    if name in IN_ITS_UNITS and "std_error" in table:
        # A row is as precise as two digits of its standard error.
        decimals = [_decimals(error, 2) for error in table["std_error"]]
    elif values.dtype.kind != "f":
        decimals = [0] * len(values)
    else:
        fixed = {"pvalue": 3, "statistic": 2, "edf": 1}
        decimals = [fixed.get(name, _decimals(value, 3)) for value in values]
    parts = [
        ("{<}0", ".001") if name == "pvalue" and value < 0.001 else _number(value, count)
        for value, count in zip(values, decimals, strict=True)
    ]
    longest = max((fraction for _, fraction in parts), key=len)
    return [
        f"${whole}{fraction}$"
        if fraction == longest or (len(fraction) == len(longest) and "times" not in longest)
        else rf"${whole}$\makebox[0pt][l]{{${fraction}$}}\phantom{{${longest}$}}"
        for whole, fraction in parts
    ]


def _wrapped(text: str, most: int, share: float, ragged: str, suffix: str = "") -> str:
    whole = escaped(text) + suffix
    if len(text) + len(suffix) // 2 <= most:
        return whole
    return rf"\parbox[t]{{{share}\linewidth}}{{\ragged{ragged} {whole}\strut}}"


def _tabular(rows: Sequence[Sequence[str] | str], columns: int) -> str:
    """A table as wide as the text. A row that is only text is a rule."""
    lines = [row if isinstance(row, str) else " & ".join(row) + r" \\" for row in rows]
    # All the spare width goes after the labels, so the panels' columns line up on the right.
    numbers = r"@{\extracolsep{0pt}\hspace{1.5em}}".join("r" * (columns - 1))
    shape = rf"@{{}}l@{{\extracolsep{{\fill}}\quad}}{numbers}@{{}}"
    return "\n".join([rf"\begin{{tabular*}}{{\linewidth}}{{{shape}}}", *lines, r"\end{tabular*}"])


def _panel(title: str, table: pd.DataFrame, rule: str) -> str:
    heading = [rf"\emph{{{_capitalised(title)}}}"]
    heading += [HEADINGS.get(name) or _capitalised(name) for name in table]
    powers = np.zeros(len(table), int)
    if "std_error" in table:
        # A row in very large or very small units is shown as a multiple of a power of ten.
        powers = np.array([_power(error) for error in table["std_error"]])
        table = table.assign(**{c: table[c] / 10.0**powers for c in IN_ITS_UNITS if c in table})
    labels = [
        _wrapped(
            str(label), LONG_LABEL, 0.3, "right", rf" ($\times10^{{{power}}}$)" if power else ""
        )
        for label, power in zip(table.index, powers, strict=True)
    ]
    body = zip(labels, *(_cells(table, name) for name in table), strict=True)
    return _tabular([rule, heading, r"\midrule", *body], len(heading))


def _fact(value: Any) -> str:
    if isinstance(value, str):
        return _wrapped(value, LONG_VALUE, 0.6, "left")
    return "${}{}$".format(*_number(value, _decimals(value, 3) if isinstance(value, float) else 0))


def journal_table(
    title: str, tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any], notes: Sequence[str]
) -> str:
    """A panel for each table, with its own columns, then the facts, and then the notes."""
    rules = [r"\toprule"] + [r"\midrule"] * len(tables)
    blocks = [_panel(*named, rule) for named, rule in zip(tables.items(), rules, strict=False)]
    rows = [(_capitalised(name), _fact(value)) for name, value in facts.items()]
    blocks.append(_tabular([*([rules[-1], *rows] if rows else []), r"\bottomrule"], 2))
    text = " ".join(map(escaped, [f"{title}.", *notes]))
    blocks.append(rf"\smallskip{{\footnotesize\emph{{Notes:}} {text}\par}}")
    body = "\\par\\nointerlineskip\n".join(blocks[:-1]) + "\\par\n" + blocks[-1]
    return f"\\noindent\\begin{{minipage}}{{\\linewidth}}\\small\n{body}\n\\end{{minipage}}\n"
