"""The report of `limen observe`."""

from collections.abc import Callable, Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

from limen.measure._analysis import format_level
from limen.measure._plots import draw_profiles
from limen.measure._versus import PEOPLE_RIGHT, Versus
from limen.report import PALETTE, figure_uri, new_figure, render_page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GALLERY = 21


def conclude(summary: Mapping[str, Any]) -> list[str]:
    """Return a sentence for each observer, and one for each model beside people."""
    sentences = []
    for name, own in summary["observers"].items():
        sentence = f"{name}: {own['accuracy']:.1%} right ({own['corrected']:z.2f} corrected)"
        if own["threshold"]:
            sentence += f"; threshold in {summary['condition']} {_estimate(own['threshold'])}"
        sentences.append(sentence + ".")
    for name, beside in summary["comparisons"].items():
        gap = beside["threshold_gap"]
        sentences.append(
            f"{name} against {summary['people']}: "
            + (f"threshold gap {_estimate(gap)}; " if gap else "")
            + f"images that they get right and it does not: {beside['missed']:,}."
        )
    return sentences


def _estimate(estimate: Mapping[str, float]) -> str:
    return "{value:.3g} ({low:.3g} to {high:.3g})".format(**estimate)


def draw_versus(versus: Versus, axis_title: str) -> "Figure":
    """Return everyone's accuracy on one plot, corrected for chance. People are drawn in black."""
    figure, axes = new_figure(size=(7.2, 4.4))
    colours = cycle(PALETTE[:-1])
    lines = {
        name: (fitted, "#1c2430" if name == versus.summary["people"] else next(colours))
        for name, fitted in versus.profiles.items()
    }
    axes.axhline(0, color="#9aa3ae", linewidth=1)
    draw_profiles(axes, lines, axis_title, corrected=True)
    axes.set_ylim(top=1.03)
    return figure


def render_versus(
    versus: Versus,
    summary: Mapping[str, Any],
    figure: "Figure",
    thumbnail: Callable[[str], str | None],
) -> str:
    """Return the page. `thumbnail` gives an image's data URI."""
    missed = [
        row
        | {"uri": thumbnail(row["image"])}
        | {"by": [name for name in summary["comparisons"] if row[f"missed_by_{name}"]]}
        for row in versus.missed.head(_GALLERY).to_dict("records")
    ]
    points = [
        point | {"name": name, "level": format_level(point["level"])}
        for name, fitted in versus.profiles.items()
        for point in fitted.points.to_dict("records")
    ]
    return render_page(
        "limen.measure",
        "observe.html",
        s=summary,
        plot=figure_uri(figure),
        points=points,
        missed=missed,
        n_missed=len(versus.missed),
        people_right=PEOPLE_RIGHT,
    )
