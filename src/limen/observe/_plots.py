"""The figures of `limen observe`, each drawn on the axes that it is given."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np

from limen.errors import InputError
from limen.measure import draw_profiles
from limen.observe._shared_errors import ALL, comparison_name
from limen.observe._versus import Versus
from limen.report import PALETTE

_INK, _GREY = "#1c2430", "#9aa3ae"


def _colours(names: Iterable[str], people: str | None) -> dict[str, str]:
    """Return a colour for each name. People are black, and a model has one colour everywhere."""
    colours = cycle(PALETTE[:-1])
    return {name: _INK if name == people else next(colours) for name in names}


def _comparison_colours(versus: Versus) -> dict[str, str]:
    table, crowd = versus.errors.table, versus.summary["people"] or ""
    if table["too_few"].all():
        raise InputError("There are too few errors, or too few observers, for error consistency.")
    names = dict.fromkeys(map(comparison_name, table["first"], table["second"]))
    return _colours(names, comparison_name(crowd, crowd))


def draw_accuracy(axes: Any, versus: Versus) -> None:
    """Draw everyone's accuracy, corrected for chance."""
    colours = _colours(versus.profiles, versus.summary["people"])
    lines = {name: (fitted, colours[name]) for name, fitted in versus.profiles.items()}
    axes.axhline(0, color=_GREY, linewidth=1)
    draw_profiles(axes, lines, versus.summary["axis"], corrected=True)
    axes.set_ylim(top=1.03)


def draw_overlap(axes: Any, versus: Versus) -> None:
    """Draw each pair's observed against its expected overlap, as Geirhos et al. (2020) do.

    The band holds 95% of independent observers with equal accuracies, on as many trials.
    """
    colours, pairs = _comparison_colours(versus), versus.errors.pairs
    lowest = max(pairs[["expected", "observed"]].min(axis=None) - 0.05, 0)
    expected = np.linspace(lowest, 1, 200)
    reach = 1.96 * (1 - expected) / np.sqrt(pairs["trials"].median())
    band = axes.fill_between(expected, expected - reach, expected + reach, color="#dfe3e8", lw=0)
    (line,) = axes.plot(expected, expected, color=_GREY, linewidth=1)
    legend = {"chance, with its 95% band": (band, line)}
    for name, part in pairs.groupby("comparison", sort=False):
        size, alpha = (12, 0.4) if len(part) > 50 else (30, 0.85)
        legend[str(name)] = axes.scatter(
            part["expected"], part["observed"], size, colours[str(name)], alpha=alpha, linewidths=0
        )
    axes.set(xlim=(lowest, 1), ylim=(lowest, 1))
    axes.set(xlabel="Error overlap expected by chance", ylabel="Observed error overlap")
    axes.legend(legend.values(), legend, frameon=False, fontsize="small", loc="lower right")


def draw_kappa(axes: Any, versus: Versus) -> None:
    """Draw each comparison's κ with its interval, over all trials and at each level."""
    colours, table = _comparison_colours(versus), versus.errors.table
    levels, legend = list(dict.fromkeys(table["level"])), {}
    comparisons = table.groupby(["first", "second"], sort=False)
    for number, ((first, second), rows) in enumerate(comparisons):
        name, rows = comparison_name(str(first), str(second)), rows[~rows["too_few"]]
        if len(rows):
            apart = 0.6 * ((number + 0.5) / len(comparisons) - 0.5)
            reach = np.abs(rows[["low", "high"]].T - rows["kappa"])
            places = rows["level"].map(levels.index) + apart
            legend[name] = axes.errorbar(
                places, rows["kappa"], reach, fmt="o", color=colours[name], ms=4, lw=1.2
            )
    axes.axhline(0, color=_GREY, linewidth=1)
    ticks = ["all trials" if level == ALL else level for level in levels]
    axes.set_xticks(range(len(levels)), ticks, rotation=30 if len(levels) > 6 else 0)
    axes.set(xlim=(-0.5, len(levels) - 0.5), xlabel=versus.summary["axis"])
    axes.set_ylabel("Error consistency κ")
    bottom, top = axes.get_ylim()
    axes.set_ylim(top=top + 0.08 * len(legend) * (top - bottom))  # Room for the legend.
    axes.legend(legend.values(), legend, frameon=False, fontsize="small", loc="upper right")
