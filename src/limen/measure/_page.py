"""The report of `limen annotate`."""

from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd

from limen.measure._analysis import ALL, Analysis, PlotLine, curve_table, format_level
from limen.measure._gold import advise_on_gold
from limen.measure._plots import draw_profiles
from limen.measure._reliability import TARGET_RELIABILITY
from limen.report import PALETTE, new_figure, render_page, save_figure

_GALLERY = 7
_OBSERVERS_LISTED = 40
_MEASURES = {"accuracy": "accuracy", "time": "response time", "votes": "vote share"}


def advise(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """Return a (tone, sentence) for each gold check and per-image measure: can it be trusted?."""
    advice = advise_on_gold(summary.get("gold", {}))
    for key, figures in summary.get("reliability", {}).items():
        measure, full = f"Per-image {_MEASURES[key]}", figures["full"]
        if pd.isna(full):
            cause = "too few images were judged twice, or they do not differ"
            advice.append(("warn", f"{measure} cannot be checked: {cause}."))
        elif full >= TARGET_RELIABILITY:
            advice.append(("good", f"{measure} is reliable ({full:.2f})."))
        elif figures["needed"] is None:
            advice.append(("bad", f"{measure} cannot be told from noise. Do not train on it."))
        else:
            tone, state = ("warn", "noisy") if full >= 0.5 else ("bad", "mostly noise")
            sentence = (
                f"{measure} is {state} (reliability {full:.2f}). Reaching {TARGET_RELIABILITY} "
                f"takes about {figures['needed']:,} judgments an image, against "
                f"{figures['judgments']:.0f} now: {figures['more']:,} more in all."
            )
            advice.append((tone, sentence))
    return advice


def render_analysis(
    analysis: Analysis,
    summary: dict[str, Any],
    thumbnail: Callable[[str], str | None],
    folder: Path,
) -> str:
    """Return the page, and save its figures. `thumbnail` gives an image's data URI, or None."""
    tables = analysis.tables

    def gallery(rows: pd.DataFrame, caption: Callable[[Any], str]) -> list[dict[str, Any]]:
        return [
            {"image": row["image"], "uri": thumbnail(row["image"]), "caption": caption(row)}
            for row in rows.head(_GALLERY).to_dict("records")
        ]

    def accuracy(row: Any) -> str:
        split = "".join(f"{name} {format_level(row[name])}: " for name in summary["by"])
        return (
            f"{split}{row['accuracy']:.2f} ({row['accuracy_low']:.2f} to "
            f"{row['accuracy_high']:.2f}), {row['correct']} of {row['judgments']} right"
        )

    galleries, histogram = {}, None
    if "annotations" in tables:
        ranked = tables["annotations"].sort_values("accuracy", kind="stable")
        galleries["Hardest images"] = gallery(ranked, accuracy)
        galleries["Easiest images"] = gallery(ranked[::-1], accuracy)
        figure, axes = new_figure(size=(6.2, 2.8))
        draw_accuracies(axes, ranked)
        behind = ranked[["image", *summary["by"], "accuracy_raw", "accuracy"]]
        histogram = save_figure(folder, "images", figure, behind)
    elif "labels" in tables:
        ranked = tables["labels"].sort_values("confidence", kind="stable")
        for title, rows in (("Least certain labels", ranked), ("Most certain", ranked[::-1])):
            galleries[title] = gallery(rows, lambda r: f"{r['label']}, {r['confidence']:.2f}")
    if "scores" in tables:
        ranked = tables["scores"].sort_values("score", kind="stable")
        for title, rows in (("Chosen most", ranked[::-1]), ("Chosen least", ranked)):
            galleries[title] = gallery(rows, lambda r: f"{r['score']:.2f} ± {r['score_se']:.2f}")
    observers = tables["observers"]
    worst_first = observers.assign(flagged=observers["guessing"] | observers["rushing"])
    worst_first = worst_first.sort_values("flagged", ascending=False, kind="stable")
    conditions = dict.fromkeys(one.condition for one in analysis.series)
    return render_page(
        "limen.measure",
        "annotate.html",
        s=summary,
        advice=advise(summary),
        conditions=[
            _condition([one for one in analysis.series if one.condition == name], folder)
            for name in conditions
        ],
        galleries=galleries,
        histogram=histogram,
        observers=worst_first.head(_OBSERVERS_LISTED).to_dict("records"),
        n_observers=len(observers),
        components=tables["scores"]["component"].nunique() if "scores" in tables else 1,
        thresholds=tables["thresholds"].to_dict("records") if "thresholds" in tables else [],
        files=list(tables),
    )


def _condition(series: list[PlotLine], folder: Path) -> dict[str, Any]:
    name = series[0].condition
    named, plot = _named(series), None
    if name:
        panels = [[one for one in series if bool(one.subset) == split] for split in (False, True)]
        panels = [panel for panel in panels if panel]
        figure, _ = new_figure(1, len(panels), size=(2.0 + 4.2 * len(panels), 3.8))
        for axes, panel in zip(figure.axes, panels, strict=True):
            draw_series(axes, panel)
        plot = save_figure(folder, f"accuracy_by_{name}", figure, curve_table(series))
    return {
        "name": name,
        "plot": plot,
        "no_curve": series[0].profile.no_curve,
        "curves": {key: one.summary for key, one in named.items() if one.profile.curve},
        "points": [
            point | {"series": key, "level": format_level(point["level"])}
            for key, one in named.items()
            if not one.subset
            for point in one.profile.points.to_dict("records")
        ],
    }


def _named(series: list[PlotLine]) -> dict[str, PlotLine]:
    return {one.subset or ("all trials" if one.truth == ALL else one.truth): one for one in series}


def draw_series(axes: Any, series: list[PlotLine]) -> None:
    """Draw lines of accuracy along one condition."""
    named = _named(series)
    lines = {key: (named[key].profile, colour) for key, colour in zip(named, cycle(PALETTE))}
    draw_profiles(axes, lines, series[0].condition, corrected=False)


def draw_accuracies(axes: Any, annotations: pd.DataFrame) -> None:
    """Draw the histogram of the images' accuracies."""
    span = (max(0.0, annotations[["accuracy_raw", "accuracy"]].min(axis=None) - 0.01), 1.0)
    axes.hist(annotations["accuracy_raw"], bins=40, range=span, color="#c3c9d1", label="raw share")
    axes.hist(annotations["accuracy"], bins=40, range=span, histtype="step", lw=1.6, label="shrunk")
    axes.set(xlabel="Accuracy", ylabel="Images")
    axes.legend(frameon=False)
