"""The comparison's page."""

from collections.abc import Mapping
from typing import Any

from limen.learn._comparison import PLAIN, SHUFFLED
from limen.learn._verdict import Verdict
from limen.report import PALETTE, figure_uri, new_figure, render_page


def comparison_page(
    verdict: Verdict, fits: Mapping[str, Mapping[str, Any]], design: Mapping[str, Any]
) -> str:
    """Render the report. `fits` holds each arm's support vectors and time, where known."""
    names = [verdict.baseline]
    names += [arm + suffix for arm in verdict.arms for suffix in ("", SHUFFLED, PLAIN)]
    return render_page(
        "limen.learn",
        "comparison.html",
        verdict=verdict,
        names=[name for name in dict.fromkeys(names) if name in verdict.accuracy],
        fits=fits,
        design=design,
        plot=_differences_plot(verdict),
    )


def _differences_plot(verdict: Verdict) -> str:
    figure, axes = new_figure(size=(7.5, 1.3 + 0.6 * len(verdict.arms)))
    controls = (("over_plain", "against no costs", "o"), ("over_shuffled", "against shuffled", "s"))
    for index, (field, label, marker) in enumerate(controls):
        differences = [getattr(arm, field) for arm in verdict.arms.values()]
        axes.errorbar(
            [100 * each.mean for each in differences],
            [row + 0.3 * index - 0.15 for row in range(len(differences))],
            xerr=[100 * (each.interval[1] - each.mean) for each in differences],
            fmt=marker,
            color=PALETTE[index],
            capsize=3,
            label=label,
        )
    axes.axvline(0, color=PALETTE[-1], linewidth=1)
    axes.set_yticks(range(len(verdict.arms)), list(verdict.arms))
    axes.set_ylim(len(verdict.arms) - 0.5, -0.5)
    axes.set_xlabel("Gain in accuracy (percentage points)")
    axes.grid(visible=False, axis="y")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure_uri(figure)
