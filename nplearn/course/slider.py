"""One definition of a figure, as a live slider in Jupyter and as frames in the book."""

import html
import json
import os
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

from nplearn.course.figures import Shown, caption_tag, image_tag
from nplearn.course.frames import Frames, value_text

STATIC = "NPLEARN_STATIC"  # the environment variable that a book build sets
MAX_FRAMES = 60

# Runs on the figure whenever a range input inside it moves.
SHOW_FRAME = (
    "let k = 0;"
    "for (const s of this.querySelectorAll('input')) {"
    " const texts = JSON.parse(s.dataset.texts), text = texts[s.value];"
    " k = k * texts.length + +s.value;"
    " s.nextElementSibling.value = text; s.setAttribute('aria-valuetext', text); }"
    "this.querySelectorAll('.npl-frame').forEach((f, i) => f.hidden = i != k);"
)


def _static(frames: Frames, start: list[int], labels: list[str], caption: str, alt: str) -> Shown:
    texts = [
        [html.escape(value_text(value)) for value in values] for values in frames.controls.values()
    ]
    positions = list(product(*(range(len(values)) for values in texts)))
    if len(positions) > MAX_FRAMES:
        raise ValueError(
            f"the book stores every frame: the limit is {MAX_FRAMES}, "
            f"and these controls have {len(positions)}"
        )
    pictures = {tuple(start): frames.png(start, small=True)}
    pictures |= {p: frames.png(p, small=True) for p in positions if p not in pictures}
    parts = []
    for label, values, first in zip(labels, texts, start, strict=True):
        parts.append(
            f'<label class="npl-control">{html.escape(label)} <input '
            f'type="range" min="0" max="{len(values) - 1}" '
            f'value="{first}" autocomplete="off" aria-valuetext="{values[first]}" '
            f'data-texts="{html.escape(json.dumps(list(map(html.unescape, values))))}">'
            f"<output>{values[first]}</output></label>"
        )
    stills = [(k, *start[1:]) for k in (0, len(texts[0]) // 2, len(texts[0]) - 1)]
    for p in positions:
        setting = ", ".join(
            f"{html.escape(label)} = {values[k]}"
            for label, values, k in zip(labels, texts, p, strict=True)
        )
        classes = "npl-frame npl-still" if p in stills else "npl-frame"
        hidden = "" if p == tuple(start) else " hidden"
        parts.append(
            f'<div class="{classes}" '
            f'data-setting="{setting}"{hidden}>{image_tag(pictures[p], alt)}</div>'
        )
    opening = (
        '<figure class="npl-slider tex2jax_ignore mathjax_ignore" '
        f'oninput="{html.escape(SHOW_FRAME)}">'
    )
    return Shown(f"{opening}{''.join(parts)}{caption_tag(caption)}</figure>", "<slider>")


def explore(
    draw: Callable[..., Any],
    *,
    caption: str = "",
    alt: str = "A figure that changes with the slider",
    panels: int | tuple[int, int] = 1,
    figsize: tuple[float, float] | None = None,
    start: Mapping[str, float | str] | None = None,
    labels: Mapping[str, str] | None = None,
    **controls: Iterable[Any],
) -> None:
    """Display a figure with a slider for each keyword, such as ``h=[0.1, 0.2, 0.4]``.

    In Jupyter the figure is redrawn as a slider moves. In the book, where there is no
    kernel, every frame is drawn beforehand. A saved notebook keeps the first frame, and shows
    it until the cell is run again.

    Parameters
    ----------
    draw : callable
        ``draw(ax, h)`` draws one frame, and takes each control by its name.
    caption, alt : str
        The figure's message, and what it looks like to a reader who cannot see it.
    panels : int or (rows, columns)
        With more than one, ``draw`` receives an array of axes.
    figsize : (width, height), optional
        In inches.
    start : mapping, optional
        The value nearest to which each slider starts; by default the middle one.
    labels : mapping, optional
        What to call each slider; by default its keyword.

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)
    >>> def draw(ax, h):
    ...     npl.local_polynomial(x, np.sin(6 * x), bandwidth=h).plot(ax, band=None)
    >>> npl.explore(draw, h=np.geomspace(0.02, 0.5, 9))
    <slider> <figure>
    """
    from IPython.display import display

    from nplearn.course.live_slider import live_slider

    values = {
        name: list(control) if isinstance(control, Iterable) else []
        for name, control in controls.items()
    }
    if not values or min(map(len, values.values())) < 2:
        raise ValueError("give each slider at least two values, such as h=[0.1, 0.2]")
    start, labels = start or {}, labels or {}
    for name in {*start, *labels} - set(values):
        raise ValueError(f"{name!r} is not one of the sliders {list(values)}")
    first = [
        _nearest(options, start[name]) if name in start else len(options) // 2
        for name, options in values.items()
    ]
    frames = Frames(draw, values, panels, figsize)
    names = [labels.get(name, name) for name in values]
    if os.environ.get(STATIC):
        display(_static(frames, first, names, caption, alt))
    else:
        display(*live_slider(frames, first, names, caption, alt))


def _nearest(options: list[Any], wanted: Any) -> int:
    if wanted in options:
        return options.index(wanted)
    return min(range(len(options)), key=lambda k: abs(options[k] - wanted))
