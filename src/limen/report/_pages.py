"""Rendering a report for people, and saving its figures for programs."""

import dataclasses
import json
import math
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from markupsafe import escape

from limen import __version__
from limen.report._figures import figure_uri
from limen.report._terms import terms_in

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def _number(value: float | None, digits: int = 2) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:z,.{digits}f}".replace("-", "−")


def _interval(bounds: tuple[float, float] | None, digits: int = 2) -> str:
    return "–" if bounds is None else " to ".join(_number(bound, digits) for bound in bounds)


def _percent(value: float | None, digits: int = 0) -> str:
    return "–" if value is None or not math.isfinite(value) else _number(100 * value, digits) + "%"


def _explained(content: str) -> dict[str, str]:
    return terms_in(re.sub(r"<[^>]*>", " ", content))


def _stackable(table: re.Match[str]) -> str:
    """Name each cell's column, so that a phone can show a wide table's rows as cards."""
    opening, rows = table[1], table[2].split("</tr>")
    names = [
        re.sub(r"<[^>]*>", "", name).replace('"', "&quot;")
        for name in re.findall(r"(?s)<th\b[^>]*>(.*?)</th>", rows[0])
    ]
    if len(names) < 4 or "colspan" in table[2] or "data-cards" in opening:
        return table[0]
    for index, row in enumerate(rows[1:], start=1):
        first, *cells = re.split(r"(?=<t[dh]\b)", row)
        rows[index] = first + "".join(
            f'{cell[:3]} data-column="{name}"{cell[3:]}'
            for cell, name in zip(cells, names + [""] * len(cells), strict=False)
        )
    return f"<table{opening} data-cards>{'</tr>'.join(rows)}</table>"


@cache
def _environment(package: str) -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(name) for name in (package, "limen.report")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=_number, interval=_interval, percent=_percent, explained=_explained
    )
    environment.globals["version"] = __version__
    return environment


def render_page(package: str, template: str, /, **context: Any) -> str:
    """Render a page. All text is escaped, and wide tables become cards on a phone.

    Templates extend `base.html`, fill its blocks `title` and `content`, and may use the filters
    `number`, `interval` and `percent`. `template` is in the `templates` folder of `package`.
    """
    page = _environment(package).get_template(template).render(**context)
    return re.sub(r"(?s)<table([^>]*)>(.*?)</table>", _stackable, page)


def write_report(folder: Path, html: str, data: Mapping[str, Any]) -> None:
    """Write `report.html`, and `report.json`, in which an undefined number is null."""
    (folder / "report.html").write_text(html, encoding="utf-8", errors="backslashreplace")
    (folder / "report.json").write_text(json.dumps(plain_data(data), indent=1) + "\n")


def notebook_html(
    sentences: Iterable[str], table: "pd.DataFrame | None" = None, figure: "Figure | None" = None
) -> str:
    """Return what a result shows of itself in a notebook."""
    parts = [f"<p>{escape(sentence)}</p>" for sentence in sentences]
    if figure is not None:
        parts.append(f'<img src="{figure_uri(figure)}" alt="The result\'s main figure">')
    if table is not None:
        parts.append(table.to_html(max_rows=12, index=False, float_format="{:.3f}".format))
    return "\n".join(parts)


def plain_data(value: Any) -> Any:
    """Return `value` in the types that strict JSON has."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_data(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
