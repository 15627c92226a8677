"""The report of `limen observe`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from limen.measure import format_level
from limen.observe._plots import draw_accuracy, draw_kappa, draw_overlap
from limen.observe._shared_errors import ALL, comparison_name
from limen.observe._versus import PEOPLE_RIGHT, Versus
from limen.report import new_figure, render_page, save_figure

_GALLERY = 21


def conclude(summary: Mapping[str, Any]) -> list[str]:
    """Return a sentence for each observer, for each model beside people, and on errors."""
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
    for row in summary["consistency"]:
        if row["level"] == ALL:
            found = "κ = {kappa:z.2f} ({low:z.2f} to {high:z.2f})".format(**row)
            sentences.append(
                f"Error consistency of {comparison_name(row['first'], row['second'])}: "
                f"{'too few errors to estimate' if row['too_few'] else found}."
            )
    return sentences


def _estimate(estimate: Mapping[str, float]) -> str:
    return "{value:.3g} ({low:.3g} to {high:.3g})".format(**estimate)


def render_versus(versus: Versus, thumbnail: Callable[[str], str | None], folder: Path) -> str:
    """Return the page, and save its figures. `thumbnail` gives an image's data URI."""
    summary, plots = versus.summary, {}
    drawings = {"curves": (draw_accuracy, versus.curves, (7.2, 4.4))}
    if len(versus.errors.pairs):
        drawings["overlap"] = draw_overlap, versus.errors.pairs, (5.6, 5.2)
        drawings["kappa"] = draw_kappa, versus.errors.table, (7.2, 4.0)
    for name, (draw, table, size) in drawings.items():
        figure, axes = new_figure(size=size)
        draw(axes, versus)
        plots[name] = save_figure(folder, name, figure, table)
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
        "limen.observe",
        "observe.html",
        s=summary,
        plots=plots,
        comparison_name=comparison_name,
        points=points,
        missed=missed,
        n_missed=len(versus.missed),
        people_right=PEOPLE_RIGHT,
    )
