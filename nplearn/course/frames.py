"""A figure that can be drawn at any position of its sliders."""

from collections.abc import Callable, Iterable
from numbers import Real
from types import FunctionType
from typing import Any

from nplearn.course.figures import as_png


def frozen(draw: Callable[..., Any]) -> Callable[..., Any]:
    """``draw`` with the notebook's names as they are now.

    A slider redraws long after its cell has run, by when a later cell may have given
    ``x`` or ``fit`` another meaning.
    """
    if not isinstance(draw, FunctionType):
        return draw
    live, names = draw.__globals__, dict(draw.__globals__)

    def rebound(f: FunctionType) -> FunctionType:
        copy = FunctionType(f.__code__, names, f.__name__, f.__defaults__, f.__closure__)
        copy.__kwdefaults__ = f.__kwdefaults__
        return copy

    for name, value in list(names.items()):
        if isinstance(value, FunctionType) and value.__globals__ is live:
            names[name] = rebound(value)
    return rebound(draw)


class Frames:
    """Draws the figure for any position of the controls, reusing one canvas."""

    def __init__(
        self, draw: Callable[..., Any], controls: dict[str, list[Any]], panels: Any, figsize: Any
    ) -> None:
        from matplotlib.figure import Figure

        self.draw, self.controls = frozen(draw), controls
        self.figure = Figure(figsize=figsize, layout="constrained")
        self.axes = self.figure.subplots(*((1, panels) if isinstance(panels, int) else panels))
        self.own_axes = list(self.figure.axes)

    def png(self, position: Iterable[int], small: bool) -> bytes:
        for ax in self.figure.axes:
            # Twin axes and insets from the last frame would otherwise pile up.
            ax.clear() if ax in self.own_axes else ax.remove()
        self.figure.legends.clear()
        self.draw(
            self.axes,
            **{
                name: values[k]
                for (name, values), k in zip(self.controls.items(), position, strict=True)
            },
        )
        png = as_png(self.figure, small)
        self.figure.set_layout_engine("none")  # the first frame's layout holds the axes still
        return png


def value_text(value: Any) -> str:
    """A slider's value as a reader sees it."""
    return (
        f"{float(value):.3g}"
        if isinstance(value, Real) and not isinstance(value, int)
        else str(value)
    )
