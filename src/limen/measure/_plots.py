"""Drawing accuracy against a condition."""

from typing import Any

import numpy as np
import pandas as pd

from limen.measure._analysis import format_level
from limen.measure._levels import Profile, correct_for_chance, is_geometric


def draw_profiles(
    axes: Any, lines: dict[str, tuple[Profile, str]], condition: str, *, corrected: bool
) -> None:
    """Draw each named (profile, colour): its points with intervals, and its curve with a band."""
    levels = pd.concat(fitted.points["level"] for fitted, _ in lines.values()).drop_duplicates()
    numeric = pd.api.types.is_numeric_dtype(levels)
    names, column = sorted(levels), "corrected" if corrected else "accuracy"
    handles, logarithmic = [], numeric and is_geometric(np.array(names))
    for number, (fitted, colour) in enumerate(lines.values()):
        points, curve = fitted.points, fitted.curve
        x = points["level"] if numeric else points["level"].map(names.index)
        # Points stand a little apart, so that their bars do not hide each other.
        nudge = 0.008 * (number - (len(lines) - 1) / 2)
        if logarithmic:
            apart = x * (names[-1] / names[0]) ** nudge
        else:
            apart = x + nudge * (np.ptp(names) if numeric else 10)
        reach = np.abs(points[[f"{column}_low", f"{column}_high"]].T - points[column])
        style = "o-" if numeric and curve is None else "o"
        handles.append(
            axes.errorbar(apart, points[column], reach, fmt=style, color=colour, ms=4, lw=1.2)
        )
        if curve is not None:
            fine = (np.geomspace if curve.log_scale else np.linspace)(x.min(), x.max(), 80)
            band = curve.predict(fine)
            if corrected:
                band = correct_for_chance(band, np.interp(fine, x, points["chance"]))
            axes.plot(fine, band[0], color=colour)
            axes.fill_between(fine, band[1], band[2], color=colour, alpha=0.13, linewidth=0)
    if logarithmic:
        axes.set_xscale("log")
        axes.minorticks_off()
    if not numeric:
        axes.set_xticks(range(len(names)), names, rotation=30 if len(names) > 5 else 0)
        axes.set_xlim(-0.5, len(names) - 0.5)
    elif len(names) <= 8 and np.diff(names).min(initial=np.inf) > np.ptp(names) / 40:
        axes.set_xticks(names, map(format_level, names))
    axes.set_xlabel(condition)
    axes.set_ylabel("Accuracy, corrected for chance" if corrected else "Accuracy")
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.03))
    axes.legend(handles, list(lines), frameon=False, fontsize="small")
