"""What every kind of `limen stimuli` shares: seeds, files, the manifest, the check, the report."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limen.arrays import Floats, Pixels
from limen.errors import InputError, MissingExtraError
from limen.io import (
    PathLike,
    encode_png,
    leave_all_but,
    read_image,
    staged_folder,
    write_image,
    write_table,
)
from limen.parallel import batched, cluster, parallel_map
from limen.report import write_report
from limen.stimuli._finder import Box
from limen.stimuli._page import conclude, contact_sheet, render_set
from limen.stimuli._shortcuts import Cue, find_shortcuts, image_cues

MAX_IMAGES = 1_000_000
MAX_SIDE = 4096
_SHEET_COLUMNS, _SHEET_ROWS = 8, 4


@dataclass(frozen=True)
class StimulusSet:
    """A set of images and its shortcut check.

    Parameters
    ----------
    out : Path
        The folder.
    manifest : DataFrame
        One row an image: its name, right answer, source and level.
    cues : list of Cue
        How well each simple cue gives the classes away.
    summary : dict
        The content of `report.json`.
    left_out : dict of str to str
        The sources that could not be used, each with the cause.
    """

    out: Path
    manifest: pd.DataFrame
    cues: list[Cue]
    summary: dict[str, Any]
    left_out: dict[str, str]


@dataclass(frozen=True)
class StimulusRecipe:
    """What to make from one source: `count` images at one level."""

    source: str
    seed: int
    level: float | None = None
    count: int = 1
    truth: str = ""
    number: int = 0
    box: Box | None = None
    faces: Any = None


@dataclass(frozen=True)
class Made:
    """One image, with its truth and any further columns of its manifest row."""

    pixels: Pixels
    truth: str
    details: Mapping[str, Any] = field(default_factory=dict)
    mask: Pixels | None = None


@dataclass(frozen=True)
class Files:
    """The images that were written, in order."""

    manifest: pd.DataFrame
    cues: list[Floats]
    left_out: dict[str, str]


@contextmanager
def staged_set(
    out: PathLike,
    inputs: Sequence[PathLike | None],
    force: bool,
    scheduler: str | None,
    *,
    replaces: Sequence[str] = ("masks",),
) -> Iterator[Path]:
    """Yield the folder to fill, with parallel work going to the scheduler, if any."""
    given = [path for path in inputs if path is not None]
    with (
        staged_folder(out, force=force, inputs=given, replaces=replaces) as stage,
        cluster(scheduler),
    ):
        yield stage


def check_request(count: int | None, size: int | None, *, together: int = 1) -> None:
    """Refuse a count that holds no whole group of images, and sizes past the limits."""
    if together < 1:
        raise InputError("The number of distractors or foils cannot be negative.")
    if count is not None and not together <= count <= MAX_IMAGES:
        why = f", since images come in groups of {together}" if count < together > 1 else ""
        raise InputError(f"--count runs from {together} to {MAX_IMAGES:,}{why}; not {count:,}.")
    if size is not None and not 16 <= size <= MAX_SIDE:
        raise InputError(f"--size runs from 16 to {MAX_SIDE} px, not {size}.")


def checked_levels(levels: Sequence[float], check: Callable[[float], None]) -> list[float]:
    """Return the distinct levels, ascending."""
    if not len(levels):
        raise InputError("Give at least one level.")
    for level in levels:
        check(level)
    return sorted({float(level) for level in levels})


def shuffled(names: Sequence[str], seed: int) -> list[str]:
    """Return the names in a random order, so that a short set is a fair sample."""
    return [names[index] for index in np.random.default_rng(seed).permutation(len(names))]


def own_seed(seed: int, number: int) -> int:
    """Return the seed of the `number`th recipe. It survives a spreadsheet's 15 digits."""
    return int(np.random.default_rng([seed, number]).integers(10**15))


def write_images(
    stage: Path,
    make: Callable[[StimulusRecipe], list[Made]],
    recipes: Iterable[StimulusRecipe],
    *,
    total: int,
    jobs: int | None,
    batch: int = 8,
    limit: int | None = None,
    why_none: str = "",
) -> Files:
    """Make, measure and save `total` recipes, stopping early once `limit` images are saved."""
    rows: list[dict[str, Any]] = []
    left_out: dict[str, str] = {}
    cues = []
    batch = min(batch, max(1, total // 16))
    results = parallel_map(
        partial(_encode, make),
        batched(recipes, batch),
        jobs=jobs,
        description="Making stimuli",
        total=-(-total // batch),
    )
    for encoded, faults in results:
        left_out |= faults
        for row, measured, files in encoded[: None if limit is None else limit - len(rows)]:
            name = f"{len(rows) + 1:06d}.png"
            for folder, content in files.items():
                (stage / folder).mkdir(exist_ok=True)
                (stage / folder / name).write_bytes(content)
            rows.append({"image": name, **row})
            cues.append(measured)
        if len(rows) == limit:
            break
    if not rows:
        causes = list(left_out.values())[:3] or [why_none]
        raise InputError(f"No stimulus could be made. {' '.join(causes)}")
    manifest = pd.DataFrame(rows).convert_dtypes()
    write_table(stage / "manifest.csv", manifest)
    return Files(manifest, cues, left_out)


def _encode(
    make: Callable[[StimulusRecipe], list[Made]], recipes: list[StimulusRecipe]
) -> tuple[list[tuple[dict[str, Any], Floats, dict[str, bytes]]], dict[str, str]]:
    encoded, faults = [], {}
    for recipe in recipes:
        try:
            images = make(recipe)
        except MissingExtraError:
            raise
        except InputError as error:
            faults[recipe.source] = with_name(recipe.source, error)
            continue
        for made in images:
            row = {"truth": made.truth, "source": recipe.source, "level": recipe.level}
            row |= {"seed": recipe.seed, **made.details}
            files = {"images": encode_png(made.pixels)}
            if made.mask is not None:
                files["masks"] = encode_png(made.mask)
            encoded.append((row, image_cues(made.pixels, len(files["images"])), files))
    return encoded, faults


def with_name(source: str, error: Exception) -> str:
    """Return an error's message, starting with the source if it does not name it."""
    return str(error) if Path(source).name in str(error) else f"{source}: {error}"


def report_set(
    stage: Path,
    out: PathLike,
    files: Files,
    *,
    kind: str,
    settings: Mapping[str, Any],
    level_means: str = "",
    notes: Sequence[str] = (),
    left_out: Mapping[str, str] | None = None,
    images: Path | None = None,
    also_used: Collection[str] = (),
    why_unused: str = "not needed for this --count",
) -> StimulusSet:
    """Check the set for shortcuts, and write the contact sheet and the reports.

    `images` is the folder of a set that was not made here. Sources that the manifest does not name
    are accounted for by `why_unused`, unless they were `also_used`.
    """
    manifest, lost = files.manifest, {**(left_out or {}), **files.left_out}
    if images is None:
        leave_all_but([*manifest["source"], *lost, *also_used], why_unused)
    levels = manifest["level"].map(lambda level: "" if pd.isna(level) else level)
    cues = find_shortcuts(files.cues, manifest["truth"], source=manifest["source"], level=levels)
    verdict, conclusion = conclude(cues)
    summary = {
        "format_version": 1,
        "kind": kind,
        "settings": settings,
        "images": len(manifest),
        "sources": manifest["source"].nunique(),
        "classes": manifest["truth"].value_counts().drop("", errors="ignore").head(20).to_dict(),
        "level_means": level_means,
        "verdict": verdict,
        "conclusion": conclusion,
        "cues": cues,
        "notes": list(notes),
        "left_out": lost,
    }
    sheet = _sheet(manifest.assign(level=levels), images or stage / "images")
    write_image(stage / "contact-sheet.png", sheet)
    write_report(stage, render_set(summary, sheet), summary)
    return StimulusSet(Path(out), manifest, cues, summary, lost)


def _sheet(manifest: pd.DataFrame, images: Path) -> Pixels:
    """Give each class its rows, with the levels spread across the columns."""
    classes = [part for _, part in manifest.groupby("truth", sort=False)][:_SHEET_ROWS]
    rows = []
    for part in classes:
        parts = [at_level for _, at_level in part.groupby("level", sort=False)]
        parts.sort(key=lambda at_level: (isinstance(x := at_level["level"].iloc[0], str), x))
        columns = np.unique(np.linspace(0, len(parts) - 1, _SHEET_COLUMNS).round().astype(int))
        for row in range(_SHEET_ROWS // len(classes)):
            if len(parts) == 1:
                cells = part.iloc[row * _SHEET_COLUMNS : (row + 1) * _SHEET_COLUMNS]
            else:
                cells = pd.concat(parts[column].iloc[row : row + 1] for column in columns)
            rows.append([_cell(images, cell) for cell in cells.to_dict("records")])
    return contact_sheet([row for row in rows if row])


def _cell(images: Path, row: Mapping[Any, Any]) -> tuple[Pixels, str]:
    level = row["level"] if isinstance(row["level"], str) else f"{row['level']:g}"
    caption = ", ".join(filter(None, (row["truth"], level)))
    return read_image(images / row["image"], mode="native"), caption
