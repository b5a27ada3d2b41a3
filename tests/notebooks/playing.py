"""Run a lecture as a student would after changing its bandwidths, sample sizes or seeds.

    uv run python -m tests.notebooks.playing [lectures/08-smooth-backfitting.md ...]

The tests change all of a lecture's settings at once. This command changes one at a time,
which also finds a number that is typed twice and must agree with itself.
"""

import ast
import contextlib
import io
import sys
import traceback
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np

from nplearn import course
from nplearn.course.frames import Frames
from tests.notebooks.regenerate import ROOT, code_of, read_notebook

# What the lectures call each kind of setting, as a variable or as a keyword.
NAMES = {
    "bandwidth": {"h", "h2", "hs", "b", "bs", "narrow", "width", "bandwidths"},
    "size": {"n", "size", "sizes", "days"},
    "seed": {"rng", "seed"},
}
FEWEST = 20  # the library rightly refuses a handful of rows
REPLICATIONS = 3  # no assertion reads a simulation's average, and the full runs take minutes


def kind_of(name):
    if name.endswith(("bandwidth", "_h")) or name.startswith("h_"):
        return "bandwidth"
    if name.startswith("n_") and name != "n_jobs":
        return "size"
    return next((kind for kind, names in NAMES.items() if name in names), None)


def is_typed_number(node):
    """Whether this is a number, or a list or range of them, that uses no variable."""
    parts = list(ast.walk(node))
    return any(type(getattr(part, "value", None)) in (int, float) for part in parts) and all(
        part.id == "np" if isinstance(part, ast.Name) else getattr(part, "attr", "") != "random"
        for part in parts
    )


def named_values(node):
    """The (name, expression) pairs that one node of the code sets."""
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            return [(ast.unparse(t), v) for t, v in zip(targets, values, strict=False)]
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return [(name, value)]
        case ast.arguments(args=arguments, defaults=defaults):
            return [(a.arg, v) for a, v in zip(arguments[::-1], defaults[::-1], strict=False)]
        case ast.Call(func=function, args=arguments, keywords=keywords):
            called = ast.unparse(function)
            pairs = [(keyword.arg, keyword.value) for keyword in keywords if keyword.arg]
            if called.endswith("default_rng"):
                pairs += [("seed", value) for value in arguments]
            elif "designs." in called or called == "simulate":
                pairs += [("n", value) for value in arguments if type(value) is ast.Constant]
            # A design's other numbers are not whole, and a shape also counts columns.
            return [
                (name, value)
                for name, value in pairs
                if kind_of(name) != "size" or type(getattr(value, "value", None)) is int
            ]
    return []


def settings(code):
    """The kind and the place of each bandwidth, sample size and seed typed in the code."""
    return [
        (kind_of(name), value)
        for node in ast.walk(code)
        for name, value in named_values(node)
        if kind_of(name) and is_typed_number(value)
    ]


def changed(value, kind, by):
    if isinstance(value, dict):
        return {key: changed(each, kind, by) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(changed(each, kind, by) for each in value)
    if kind == "size":
        return (by * value).astype(int) if np.ndim(value) else max(int(by * value), FEWEST)
    return value + by if kind == "seed" else value * by


def draw_both_ends(draw, panels=1, figsize=None, **keywords):
    """Stands in for ``npl.explore``."""
    words = "caption", "alt", "start", "labels"
    controls = {name: list(values) for name, values in keywords.items() if name not in words}
    for end in 0, -1:
        frames = Frames(draw, controls, panels, figsize)
        try:
            draw(frames.axes, **{name: values[end] for name, values in controls.items()})
        except ValueError as refusal:
            # A slider that ends at an absurd bandwidth, and is then halved, may be told so.
            if "bandwidth is too small" not in str(refusal):
                raise


def run_quickly(text, title):
    """Run a notebook's code with no pictures and short simulations, and return its names."""
    names, simulate = {"_changed": changed}, course.monte_carlo
    with (
        patch("nplearn.explore", draw_both_ends),
        patch("nplearn.course.show", lambda *_, **__: plt.close("all")),
        patch("nplearn.course.monte_carlo", lambda f, _, **k: simulate(f, REPLICATIONS, **k)),
        patch.object(warnings, "formatwarning"),
        plt.rc_context(),
        warnings.catch_warnings(record=True),  # a warning about a poor setting is a true alarm
        contextlib.redirect_stdout(io.StringIO()),
    ):
        warnings.simplefilter("always")
        try:
            exec(compile(text, title, "exec"), names)
        except Exception as error:
            for frame in traceback.extract_tb(error.__traceback__):
                if frame.filename == title:
                    error.add_note(f"in the lecture: {text.splitlines()[frame.lineno - 1]}")
            raise
        finally:
            plt.close("all")
            for value in names.values():
                if isinstance(value, TemporaryDirectory):  # a lecture leaves that to the kernel
                    value.cleanup()
    return names


def code_in(lecture):
    return ast.parse("\n".join(code_of(read_notebook(lecture.read_bytes()))))


def play(lecture, changes, only=None):
    """Run the lecture with its settings changed, and return how many were.

    ``changes`` gives a factor for the bandwidths and sizes, and a shift for the seeds.
    ``only`` is the position of the one setting to change.
    """
    code = code_in(lecture)
    chosen = {
        value: kind
        for position, (kind, value) in enumerate(settings(code))
        if kind in changes and only in (None, position)
    }

    class Change(ast.NodeTransformer):
        def visit(self, node):
            if kind := chosen.get(node):
                call = f"_changed({ast.unparse(node)}, {kind!r}, {changes[kind]})"
                return ast.parse(call, mode="eval").body
            return self.generic_visit(node)

    run_quickly(ast.unparse(Change().visit(code)), lecture.name)
    return len(chosen)


if __name__ == "__main__":
    plt.switch_backend("agg")
    for path in map(Path, sys.argv[1:] or sorted(ROOT.glob("lectures/*.md"))):
        for position, (kind, value) in enumerate(settings(code_in(path))):
            for by in (101, 202) if kind == "seed" else (0.5, 2):
                try:
                    play(path, {kind: by}, only=position)
                except Exception as error:
                    print(f"{path.name}: the {kind} {ast.unparse(value)}, changed by {by}")
                    print(*traceback.format_exception_only(error), flush=True)
