"""The comparison's page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from limen.learn._comparison import PLAIN, SHUFFLED
from limen.learn._measures import MEASURES
from limen.learn._verdict import Verdict, controls
from limen.report import PALETTE, new_figure, render_page, save_figure


def comparison_page(
    verdicts: Mapping[str, Verdict],
    fits: Mapping[str, Mapping[str, Any]],
    design: Mapping[str, Any],
    folder: Path,
) -> str:
    """Render the report and save its figure. The first verdict leads. `fits` may be empty."""
    verdict = next(iter(verdicts.values()))
    against = controls(has_votes=design["votes"] is not None)
    names = [verdict.baseline]
    names += [arm + suffix for arm in verdict.arms for suffix in ("", SHUFFLED, PLAIN)]
    figure, axes = new_figure(size=(6.0, 1.6 + 0.6 * len(verdict.arms)))
    draw_differences(axes, verdict, has_votes=design["votes"] is not None)
    behind = pd.DataFrame(
        [
            (name, control, gain.mean, *gain.interval)
            for name, arm in verdict.arms.items()
            for control, gain in zip(against, (arm.over_plain, arm.over_shuffled), strict=True)
        ],
        columns=["method", "against", "change", "low", "high"],
    )
    return render_page(
        "limen.learn",
        "comparison.html",
        verdict=verdict,
        verdicts=verdicts,
        measures=MEASURES,
        against=against,
        names=[name for name in dict.fromkeys(names) if name in verdict.values],
        fits=fits,
        design=design,
        plot=save_figure(folder, "differences", figure, behind),
    )


def draw_differences(axes: Any, verdict: Verdict, *, has_votes: bool) -> None:
    """Draw each method's change from its two controls, with intervals."""
    measure, against = MEASURES[verdict.measure], controls(has_votes=has_votes)
    for index, (field, marker) in enumerate((("over_plain", "o"), ("over_shuffled", "s"))):
        differences = [getattr(arm, field) for arm in verdict.arms.values()]
        axes.errorbar(
            [measure.scale * each.mean for each in differences],
            [row + 0.3 * index - 0.15 for row in range(len(differences))],
            xerr=[measure.scale * (each.interval[1] - each.mean) for each in differences],
            fmt=marker,
            color=PALETTE[index],
            capsize=3,
            label=f"against {against[index]}",
        )
    axes.axvline(0, color=PALETTE[-1], linewidth=1)
    axes.set_yticks(range(len(verdict.arms)), list(verdict.arms))
    axes.set_ylim(len(verdict.arms) - 0.5, -0.5)
    unit = f" ({measure.unit})" if measure.unit else ""
    axes.set_xlabel(f"Change in {measure.title}{unit}")
    axes.grid(visible=False, axis="y")
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize="small"
    )
