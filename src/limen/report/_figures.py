"""Plots and pictures as data URIs, so that a report is one file."""

import base64
import copy
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from limen.io import encode_png, write_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: The subfolder that holds a report's figures.
FIGURES = "figures"
# Okabe and Ito's colours, which stay distinct under the common colour-vision deficiencies.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
# At this width, ten-point labels are about twelve pixels high on a phone.
_PHONE_INCHES = 4.0
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (7.0, 4.0), **sharing: Any
) -> tuple["Figure", Any]:
    """Make a figure and its axes in the reports' theme, outside pyplot. `size` is in inches."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(rows, columns, **sharing)
    for panel in figure.axes:
        panel.set_prop_cycle(color=PALETTE)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#e6e8eb", linewidth=0.8)
        panel.set_axisbelow(True)
    return figure, axes


def save_figure(folder: Path, name: str, figure: "Figure", table: "pd.DataFrame") -> str:
    """Write `figures/NAME.svg`, and the table behind it as `figures/NAME.csv`. Return its URI."""
    stem, svg = re.sub(r"[^\w-]+", "_", name)[:80], _svg(figure)
    (folder / FIGURES).mkdir(exist_ok=True)
    (folder / FIGURES / f"{stem}.svg").write_bytes(svg)
    write_table(folder / FIGURES / f"{stem}.csv", table.round(6))
    return _data_uri("image/svg+xml", svg)


def figure_uri(figure: "Figure") -> str:
    """Encode a figure for an `<img>`."""
    return _data_uri("image/svg+xml", _svg(figure))


def _svg(figure: "Figure") -> bytes:
    """Return the figure with its labels as text that can be edited."""
    from matplotlib import rc_context

    keep_text_plain(figure)
    buffer = io.BytesIO()
    with rc_context({"svg.hashsalt": "limen", "svg.fonttype": "none"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return _NOT_XML.sub(b"", buffer.getvalue())


def keep_text_plain(artist: Any) -> None:
    """Keep the dollar signs in a figure's or a panel's labels from being read as a formula."""
    from matplotlib.text import Text

    for text in artist.findobj(Text):
        if "\\mathdefault" not in text.get_text():
            text.set_parse_math(False)


def draw_on(ax: "Axes | None", draw: "Callable[[Axes], None]") -> "Axes":
    """Draw on a user's axes or, as a notebook expects, on those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    draw(ax)
    keep_text_plain(ax)
    return ax


def plot_html(figure: "Figure", alt: str) -> Markup:
    """Return a `<picture>` of the figure, which a phone shows redrawn with its panels stacked."""
    narrow = copy.deepcopy(figure)
    panels = narrow.axes
    rows = panels[0].get_gridspec().nrows  # type: ignore[union-attr]
    grid = narrow.add_gridspec(len(panels), 1)
    for index, panel in enumerate(panels):
        panel.set_subplotspec(grid[index])
    tall = min(figure.get_figheight() / rows, 4.5)
    narrow.set_size_inches(_PHONE_INCHES, tall * len(panels))
    return Markup(
        '<picture><source media="screen and (max-width: 34rem)" srcset="{}">'
        '<img src="{}" alt="{}"></picture>'
    ).format(figure_uri(narrow), figure_uri(figure), alt)


def image_uri(pixels: NDArray[np.uint8]) -> str:
    """Encode a grey or RGB picture for an `<img>`."""
    return _data_uri("image/png", encode_png(pixels))


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
