"""The page of `limen score`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from limen.detect._curve_files import PublishedCurve
from limen.detect._scoring import RocCurve
from limen.report import PALETTE, new_figure, render_page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS = {"discrete": "Share of faces found", "continuous": "Overlap for each face"}
_DASHES = ("--", ":", "-.")


def curves_figure(
    ours: Mapping[str, RocCurve],
    published: Sequence[PublishedCurve],
    *,
    reach: int,
    share: float = 1,
) -> "Figure":
    """Plot both curves up to `reach` false positives. Published counts are scaled by `share`."""
    figure, panels = new_figure(1, 2, size=(9.5, 3.9))
    # Fixed margins take half the time of a computed layout.
    figure.set_layout_engine(None)
    figure.subplots_adjust(left=0.065, right=0.79, bottom=0.13, top=0.92, wspace=0.22)
    names = list(dict.fromkeys([*(f" {name}" for name in ours), *(c.name for c in published)]))
    legend = {}
    for panel, (kind, label) in zip(panels, _PANELS.items(), strict=True):
        lines = [(f" {name}", c.false_positives, getattr(c, kind)) for name, c in ours.items()]
        lines += [(c.name, c.false_positives * share, c.rates) for c in published if c.kind == kind]
        for name, false, rates in lines:
            order, index = np.lexsort((rates, false)), names.index(name)
            is_ours = index < len(ours)
            (legend[name],) = panel.plot(
                *(false[order], rates[order]),
                label=name.strip(),
                drawstyle="steps-post",
                color=PALETTE[index % len(PALETTE)],
                linestyle="-" if is_ours else _DASHES[index % len(_DASHES)],
                linewidth=2.2 if is_ours else 1.3,
                marker="o" if len(rates) < 10 else "",
                zorder=3 if is_ours else 2,
            )
        panel.set(xlim=(-reach / 100, reach), ylim=(0, 1.01), title=kind.capitalize())
        panel.set(xlabel="False positives", ylabel=label)
        panel.locator_params(axis="x", nbins=4, integer=True)
    labels = [name.strip(" _")[:26] for name in legend]
    figure.legend(
        legend.values(), labels, loc="center left", bbox_to_anchor=(0.8, 0.5), frameon=False
    )
    return figure


def lines_table(figure: "Figure") -> pd.DataFrame:
    """Return the points of each line that `curves_figure` drew."""
    return pd.concat(
        pd.DataFrame(line.get_xydata(), columns=["false_positives", "rate"]).assign(
            kind=panel.get_title().lower(), detector=line.get_label()
        )
        for panel in figure.axes
        for line in panel.lines
    )


def score_page(
    summary: Mapping[str, Any], plot: str, pictures: Mapping[str, Sequence[str | None]]
) -> str:
    """Render the report. `pictures` holds a data URI or None for each miss and false alarm."""
    return render_page("limen.detect", "score.html", **summary, plot=plot, pictures=pictures)
