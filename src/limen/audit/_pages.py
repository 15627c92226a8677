"""An audit's two pages, which are drawn from its `report.json`: the report and the summary.

Only the report's pictures are not in that file. They are carried over from the page as it was.
"""

import base64
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

from limen.audit import _wording
from limen.audit._report import Clip, Context, Report
from limen.audit._threats import threats
from limen.report import PALETTE, image_uri, new_figure, plot_html, render_page, save_figure

_TRADE_OFF = "Kept and hidden labels against the filter's setting"


def render_report(report: Report, pictures: str) -> str:
    """Return the private page. `pictures` come from `render_pictures` or `pictures_in`."""
    return _render(
        "audit.html",
        report,
        pictures=pictures,
        shows_originals='alt="Original"' in pictures or "data-original" in pictures,
        plainly=_plainly,
        curve_plot=plot_html(_trade_off(report), _TRADE_OFF) if report["trade_off"] else None,
    )


def render_summary(report: Report) -> str:
    """Return one page for an ethics board, with no picture and no file's or person's name."""
    return _render("summary.html", report)


def render_pictures(context: Context) -> str:
    """Return the part of a report that shows faces."""
    galleries: dict[str, list[Any]] = {}
    for example in context.examples:
        galleries.setdefault(example.gallery, []).append(example)
    return render_page(
        "limen.audit",
        "pictures.html",
        galleries=galleries,
        filter_pictures=context.filter_pictures,
        uri=image_uri,
        is_clip=lambda example: isinstance(example, Clip),
        base64=lambda content: base64.b64encode(content).decode(),
    )


def pictures_in(page: str) -> str:
    """Return the pictures of a report's page, with their headings."""
    parts = BeautifulSoup(page, "html.parser").select("h3, .gallery:has(figure)")
    return "\n".join(map(str, parts))


def _render(template: str, report: Report, **more: Any) -> str:
    values = {**report, **more, "threats": threats(report)}
    return render_page("limen.audit", template, wording=_wording, report=report, **values)


def _plainly(matcher: str) -> str:
    """Spell out a matcher's name, which is a key in `report.json`."""
    kind, _, rest = matcher.partition(": ")
    said = {"informed": "{}", "naive": "{}, against clear images", "reversal": "{}, filter undone"}
    text = said[kind].format(rest) if kind in said else matcher
    return text[0].upper() + text[1:]


def save_trade_off(folder: Path, report: Report) -> None:
    """Save the report's figure, if it has one, with its table."""
    rows = [
        (number, setting, side, name, score["value"], *score["interval"])
        for number, curve in enumerate(report["trade_off"] or (), start=1)
        for setting, point in curve.items()
        for side in ("keep", "hide")
        for name, score in point[side].items()
    ]
    if rows:
        columns = ["curve", "setting", "side", "label", "value", "low", "high"]
        save_figure(folder, "trade_off", _trade_off(report), pd.DataFrame(rows, columns=columns))


def _trade_off(report: Report) -> Any:
    panels = [(side, name) for side in ("keep", "hide") for name in report[side]]
    rows = -(-len(panels) // 2)
    figure, grid = new_figure(rows, 2, size=(9, 3.3 * rows), squeeze=False)
    settings = list(report["trade_off"][0])
    places = np.arange(len(settings))
    for axes, (side, name) in zip(grid.flat, panels, strict=False):
        for curve in report["trade_off"]:
            scores = [point[side][name] for point in curve.values()]
            values, *bounds = np.array([[s["value"], *s["interval"]] for s in scores], float).T
            axes.plot(places, values, "o-", color=PALETTE[0], ms=4)
            axes.fill_between(places, *bounds, color=PALETTE[0], alpha=0.12, linewidth=0)
        found = report[side][name]
        if side == "hide":
            axes.axhline(_wording.limit_of(found), color=PALETTE[1], linestyle="--", label="limit")
        else:
            axes.axhline(found["clear"] or np.nan, color=PALETTE[2], label="clear images")
        if report["rung"] in settings:
            place = settings.index(report["rung"])
            axes.axvline(place, color=PALETTE[6], linestyle=":", label="delivered")
        axes.set_title(f"{'Kept' if side == 'keep' else 'Hidden'}: {name}")
        axes.set_xlabel("Numbers kept of each image (levels)" if "1" in settings else "Setting")
        axes.set_ylabel(_wording.metric_name(found["metric"]))
        names = [each.replace(", in ", "\n(").replace(" levels", ")") for each in settings]
        axes.set_xticks(places, names)
        axes.legend(fontsize=9)
    for unused in grid.flat[len(panels) :]:
        unused.remove()
    return figure
