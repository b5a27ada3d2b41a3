"""The course's one figure style, and figures shown with a caption and alt text."""

import base64
import html
import io
import warnings
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from nplearn.course.reruns import RERUNS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The palette of Okabe and Ito, which colour-blind readers can tell apart.
COLOURS = MappingProxyType(
    {
        "blue": "#0072B2",  # the estimator in hand, smooth backfitting, the real fit
        "red": "#D55E00",  # the naive or parametric rival
        "green": "#009E73",  # the oracle
        "orange": "#E69F00",  # marginal integration
        "purple": "#CC79A7",  # the instrumental estimator
        "sky": "#56B4E9",  # ordinary backfitting
    }
)
DATA = MappingProxyType({"color": "0.6", "s": 8, "alpha": 0.6, "linewidths": 0})
TRUTH = MappingProxyType({"color": "black", "linestyle": "--", "linewidth": 1.3})
DPI = 110


def setup() -> None:
    """Give a notebook the course's figure style, and warnings without file paths."""
    import matplotlib as mpl

    mpl.rcParams.update(
        {
            "figure.figsize": (7, 3.4),
            "figure.constrained_layout.use": True,
            "font.size": 11,
            "axes.titlesize": 11,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": mpl.rcsetup.cycler(color=list(COLOURS.values())),
            "lines.linewidth": 2,
            "legend.edgecolor": "none",
            "legend.fontsize": 10,
        }
    )
    warnings.formatwarning = _short_warning
    RERUNS.watch()  # from the first cell on, so that a slider knows which cells come before it


def _short_warning(
    message: Any, category: type[Warning], filename: str, lineno: int, line: str | None = None
) -> str:
    return f"{category.__name__}: {message}\n"


def as_png(figure: "Figure", small: bool = True) -> bytes:
    """The figure on white, so that it is legible on a dark page; ``small`` cuts its colours."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    figure.set(dpi=DPI, facecolor="white")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.frombuffer(
        "RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba())
    ).convert("RGB")
    if small:
        image = image.quantize(128, Image.Quantize.MAXCOVERAGE)
    buffer = io.BytesIO()
    image.save(buffer, "png", compress_level=9 if small else 1)
    return buffer.getvalue()


def image_tag(png: bytes, alt: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    image = f'<img src="{source}" alt="{html.escape(alt)}" style="max-width:100%">'
    return f'<div class="npl-picture">{image}</div>'


def caption_tag(caption: str) -> str:
    style = "font-size:0.9em;text-align:left;line-height:1.4;margin:0.3em 0 0"
    return (
        '<figcaption class="tex2jax_ignore mathjax_ignore" '
        f'style="{style}">{html.escape(caption)}</figcaption>'
    )


@dataclass(frozen=True, repr=False)
class Shown:
    """HTML for a notebook, with a line of text for everywhere else."""

    markup: str
    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.markup


def show(caption: str, *, alt: str) -> None:
    """Display and close the current figure.

    Parameters
    ----------
    caption : str
        The figure's message, as plain text.
    alt : str
        What the figure looks like, for a reader who cannot see it.
    """
    import matplotlib.pyplot as plt
    from IPython.display import display

    figure = plt.gcf()
    plt.close(figure)
    content = image_tag(as_png(figure), alt) + caption_tag(caption)
    markup = f'<figure class="npl-figure" style="margin:0.5em 0">{content}</figure>'
    display(Shown(markup, "<figure>"))
