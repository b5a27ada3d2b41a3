"""Smooth backfitting from a formula."""

import keyword
import re
from collections.abc import Container, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from nplearn.additive.families import FamilyName, family_named
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.separation import suited_to
from nplearn.additive.smooth_backfitting import fit_terms
from nplearn.additive.smooth_equations import solve_smoothly
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Data
from nplearn.core.columns import describe
from nplearn.core.formula import Expression, Formula
from nplearn.core.frames import align, has_column_names
from nplearn.core.inputs import complete_rows
from nplearn.core.options import AutoBandwidths, Degree, Missing
from nplearn.core.sample import Sample, read_sample

EXAMPLE = "'y ~ s(x) + s(age, by=sex) + C(region) | firm'"


def _quote_keywords(text: str, columns: Container[str]) -> str:
    """The formula with a column such as yield or class as Q('yield'), which Python can read."""

    def quoted(token: re.Match[str]) -> str:
        name = token[0].strip("`")
        return f"Q('{name}')" if keyword.iskeyword(name) and name in columns else token[0]

    return re.sub(r"""`[^`]*`|'[^']*'|"[^"]*"|\w+""", quoted, text)


def _parse(text: str) -> tuple[Expression, list[Any], list[Any]]:
    """The response, and formulaic's terms before and after the bar, without the intercept."""
    import formulaic

    try:
        parsed = formulaic.Formula(text)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        reason = re.sub(r"\x1b\[[\d;]*m", "", str(error))  # without a terminal's colour codes
        raise ValueError(f"the formula cannot be read. Write it like {EXAMPLE}. {reason}") from None
    left, right = getattr(parsed, "lhs", ()), getattr(parsed, "rhs", ())
    sides = right if isinstance(right, tuple) else (right,)
    if isinstance(left, tuple) or [term.degree for term in left] != [1] or len(sides) > 2:
        raise ValueError(f"a formula has one response and at most one bar, as in {EXAMPLE}")
    if all(term.degree for term in sides[0]):
        raise ValueError("an additive model always has an intercept: remove the '- 1' or '0 +'")
    terms, *absorbed = ([term for term in side if term.degree] for side in sides)
    return Expression.of(next(iter(left)).factors[0]), terms, absorbed[0] if absorbed else []


def _smooth_arguments(call: Expression) -> tuple[list[Expression], Expression | None]:
    arguments, named = call.arguments
    if set(named) - {"by"} or not arguments or len(arguments) + len(named) > 2:
        raise ValueError(
            f"{call.text} is not one of s(x), s(x, z) and s(x, by=category). The amount of "
            "smoothing is chosen for you; to set it, pass bandwidth="
        )
    return arguments, named.get("by")


def _variables(
    expressions: list[Expression], data: pd.DataFrame, context: Mapping[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    """The columns of the data that the formula reads, and the caller's own names that it uses."""
    from formulaic.transforms import TRANSFORMS

    names = dict.fromkeys(name for expression in expressions for name in expression.names)
    others = [name for name in names if name not in data and name not in TRANSFORMS]
    # A variable of the caller's must not pass for a misspelt or absent column.
    whole = {expression.label for expression in expressions}
    for name in others:
        is_a_column = name in whole or getattr(context.get(name), "shape", ()) != ()
        if name not in context or is_a_column:
            more = " and more" if data.shape[1] > 30 else ""
            raise ValueError(
                f"data has no column {name!r}; its columns are {list(data)[:30]}{more}"
            )
    return [name for name in names if name in data], {name: context[name] for name in others}


def _products(
    terms: list[Any], columns: list[Expression], rows: pd.DataFrame, context: dict[str, Any]
) -> Any:
    """The interactions' columns. Beside the other columns, formulaic leaves out redundant ones."""
    import formulaic

    if not (products := [term for term in terms if term.degree > 1]):
        return None
    # Outside braces, the + in a smooth term's argument would be read as that of a formula.
    whole = formulaic.Formula(["1", *(f"{{{own.text}}}" for own in columns), *products])
    matrix = whole.get_model_matrix(rows, context=context, na_action="raise")
    specification = matrix.model_spec.subset(products)
    return specification, list(specification.column_names)


def _with_its_index(data: pd.DataFrame) -> pd.DataFrame:
    """The data with their named index levels as columns too, since panels are often held so."""
    names = [name for name in data.index.names if isinstance(name, str) and name not in data]
    return data.assign(**{name: data.index.get_level_values(name) for name in names})


def _without_absorbed_bases(recipe: Formula, sample: Sample) -> tuple[Formula, Sample]:
    """Leave a base level out of each interaction whose total the fixed effects absorb.

    In C(year):treated | unit, the columns add up to treated. So the first year becomes the base.
    """
    if not (recipe.products and sample.effects):
        return recipe, sample
    (specification, kept), X = recipe.products, recipe.covariates(recipe.data)
    for indices in specification.term_indices.values():
        own = [specification.column_names[j] for j in indices]
        if len(own) > 1 and sample.absorbs(X[own].to_numpy().sum(axis=1)):
            kept = [name for name in kept if name != own[0]]
            sample = sample.without(sample.positions(own[:1]))
    return replace(recipe, products=(specification, kept)), sample


def gam(
    formula: str,
    data: Data,
    *,
    family: FamilyName = "gaussian",
    degree: Degree = "auto",
    bandwidth: AutoBandwidths = "auto",
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> AdditiveFit:
    """Fit an additive model that is written as a formula, by :func:`smooth_backfitting`.

    The fit's ``predict`` takes the original variables, and applies the formula to them.

    Parameters
    ----------
    formula : str
        The response, ``~``, and terms joined by ``+``. ``s(x)`` is a curve, ``s(x, z)`` a surface
        and ``s(x, by=g)`` a curve for each level of g. ``offset(...)`` is a known part of the
        index. Any other term is linear, in formulaic's notation: ``np.log(x)``, ``C(region)``,
        ``a:b``. After ``|`` come one or two fixed effects. Expressions are run as Python, so
        take a formula only from someone whose code you would run.
    data : DataFrame or dictionary of columns
        Only the columns that the formula names are read.
    weights, groups : a column's name, or array_like
        As in :func:`smooth_backfitting`.
    family, degree, bandwidth, missing
        Likewise.

    See Also
    --------
    nplearn.textbook.local_scoring
        A fit with a link in a few lines of numpy, from lecture 18.
    nplearn.textbook.curves_by_group, nplearn.textbook.fixed_effects
        The same for ``by=`` and for the terms after the bar.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> data = {"size": rng.uniform(1, 9, 500), "urban": rng.random(500) < 0.5}
    >>> data["rent"] = data["size"] * np.exp(data["urban"] + rng.normal(size=500) / 50)
    >>> fit = npl.gam("np.log(rent) ~ s(size) + urban", data)
    >>> np.exp(fit.predict({"size": [5], "urban": [False]})).round(1)
    array([5.])
    """
    from formulaic.utils.context import capture_context

    if not isinstance(formula, str) or not has_column_names(data):
        raise TypeError(f"gam takes a formula such as {EXAMPLE}, and then data with named columns")
    sampling = {"weights": weights, "groups": groups}
    named = {argument: name for argument, name in sampling.items() if isinstance(name, str)}
    frames = align({"data": data} | {k: v for k, v in sampling.items() if k not in named})
    frames["data"] = _with_its_index(frames["data"])
    response, terms, absorbed = _parse(_quote_keywords(formula, frames["data"]))
    columns: dict[str, Expression] = {}
    smooth, pairs, by, offsets, linear = [], [], [], [], []
    for term in terms:
        first, *others = factors = [Expression.of(factor) for factor in term.factors]
        if others and any(factor.calls("s") or factor.calls("offset") for factor in factors):
            raise ValueError(f"{term} cannot be a product. Use s(x, by=category) or s(x, z)")
        if first.calls("offset"):
            offsets += first.arguments[0]
        elif first.calls("s"):
            arguments, category = _smooth_arguments(first)
            smooth += [argument.label for argument in arguments]
            by += [category.label] if category else []
            both = [*arguments, category] if category else arguments
            pairs += [(both[0].label, both[1].label)] if len(both) == 2 else []
            columns |= {own.label: columns.get(own.label, own) for own in both}
        else:
            linear.append(term)
            columns |= {} if others else {first.label: first}
    plain = [Expression.of(term.factors[0]).label for term in linear if term.degree == 1]
    if repeated := [name for name in smooth if [*smooth, *plain].count(name) > 1]:
        raise ValueError(
            f"{repeated[0]!r} is in two terms. Keep one: a curve includes any straight line, and "
            "curves by group include their common part"
        )
    fixed = tuple(tuple(map(Expression.of, term.factors)) for term in absorbed)
    multiplied = [Expression.of(factor) for term in linear for factor in term.factors]
    used = [response, *columns.values(), *multiplied, *offsets, *(e for f in fixed for e in f)]

    for argument, name in named.items():
        if name not in frames["data"]:
            raise ValueError(f"{argument} names {name!r}, but data has no such column")
        frames[argument] = frames["data"][[name]]
    variables, context = _variables(used, frames["data"], capture_context(1) or {})
    # Rows go before any transform sees them, so that center(x) uses those of the fit.
    frames, dropped = complete_rows(frames | {"data": frames["data"][variables]}, missing)
    # Labels may repeat, so from here on the rows are known by their positions.
    labels = frames["data"].index
    frames = {argument: frame.reset_index(drop=True) for argument, frame in frames.items()}
    rows = frames.pop("data")
    products = _products(linear, list(columns.values()), rows, context)
    recipe = Formula(tuple(columns.values()), products, tuple(offsets), fixed, context, rows)

    if not (columns or products):
        raise ValueError(f"the formula has no covariate; it should look like {EXAMPLE}")
    X = recipe.covariates(rows)
    for name in [*smooth, *by]:
        if name not in X:
            raise ValueError(f"{name} has several columns, and s() takes one for each argument")
        if bool(describe(X[name].dropna(), name).levels) != (name in by):
            raise ValueError(
                f"by={name} must be a category; if these numbers are labels, use by=C({name})"
                if name in by
                else f"s() needs a continuous column, and {name!r} is a category or has two values"
            )
    known = {"absorb": recipe.absorbed(rows), "offset": recipe.offset(rows)}
    y, link = recipe.evaluate(response, rows), family_named(family)
    sample = suited_to(link, read_sample({"X": X}, y, missing=missing, **known, **frames))
    recipe = replace(recipe, data=rows.loc[sample.index].reset_index(drop=True))
    sample = replace(sample, index=labels[sample.index], dropped=sample.dropped + dropped)
    recipe, sample = _without_absorbed_bases(recipe, sample)
    model = Terms.of(sample, [name for name in sample.names if name not in smooth], pairs)
    fit = fit_terms(model, link, bandwidth, partial(solve_smoothly, degree=degree))
    return replace(fit, formula=recipe)
