"""What `protect` and `audit` both write: baselines, examples, hashes and the two reports."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from limen.arrays import Pixels
from limen.audit import (
    Audit,
    Comparison,
    Context,
    Evidence,
    Example,
    Score,
    Subjects,
    render_pictures,
    render_report,
    report_of,
    save_trade_off,
    view_of_images,
)
from limen.errors import InputError
from limen.filters import shrink
from limen.io import to_pixels, write_table
from limen.parallel import progress
from limen.protect._filters import FILTERS
from limen.protect._search import compare, fold_masks
from limen.report import write_report

_OURS = "This release"
_BASELINES = {
    "blur": "Blur, σ an eighth of the side",
    "mosaic": "Mosaic, 4 × 4",
    "crop": "Crop to the lower middle (a face's mouth)",
    "leace": "LEACE (linear erasure)",
}


@dataclass(frozen=True)
class AuditResult:
    """The findings, in figures and in `sentences`, and where the report is.

    `images` is the folder that was audited. `left_out` maps each unusable input to the cause.
    """

    audit: Audit
    sentences: tuple[str, ...]
    advice: tuple[str, ...]
    report: Path
    images: Path
    left_out: Mapping[str, str]


def baselines(clear: Pixels, evidence: Evidence) -> dict[str, Comparison]:
    """Score the usual alternatives to the audited filter, with the cheaper matchers."""
    subjects = evidence.subjects
    if len(np.unique(subjects.people)) < 18:
        return {}
    stack = clear.reshape(*clear.shape[:3], -1)
    small = np.concatenate(
        [to_pixels(shrink(part.astype(np.float32), 32)) for part in np.array_split(stack, 16)]
    )
    hidden, kept = ([v.unseen for v in views] for views in (evidence.hidden, evidence.kept))
    table: dict[str, Comparison] = {}
    for name in progress(_BASELINES, "Scoring the baselines"):
        method = FILTERS[name]()
        if not method.learns:
            view = view_of_images(to_pixels(method.fit(small[:1], subjects).transform(small)))
            views = [view.on(unseen) for unseen in kept], [view.on(unseen) for unseen in hidden]
        else:
            learned = []
            for unseen in fold_masks(subjects, 2) if hidden[0].all() else hidden:
                try:
                    eraser = method.fit(small[~unseen], subjects.subset(~unseen))
                except InputError:  # Too few to fit on: this baseline alone is dropped.
                    return table
                learned.append(view_of_images(to_pixels(eraser.transform(small))).on(unseen))
            views = learned, learned
            if not all((label.known & learned[0].unseen).any() for label in subjects.keep):
                views = (
                    [learned[0].on(unseen) for unseen in kept],
                    learned,
                )  # It uses no kept label.
        table[_BASELINES[name]] = compare(subjects, *views)
    return table


def examples(clear: Pixels | None, filtered: Pixels, subjects: Subjects) -> list[Example]:
    """Draw a contact sheet at random for each class of each kept label, or else one of all."""
    order = np.random.default_rng(subjects.seed).permutation(len(filtered))
    # Different people first, so that a sheet is not one person's frames.
    turn = pd.Series(order).groupby(subjects.people[order]).cumcount().to_numpy()
    order, sheets = order[np.argsort(turn, kind="stable")], {}
    for label in subjects.keep:
        classes = label.binned(4).values[order]
        for value in np.unique(classes[~np.isnan(classes)]):
            rows = order[classes == value]
            low, high = label.values[rows].min(), label.values[rows].max()
            name = label.classes[int(value)] if label.classes else f"{low:g} to {high:g}"
            sheets[f"{label.name}: {name}"] = rows
    return [
        Example(None if clear is None else clear[row], filtered[row], title)
        for title, rows in (sheets or {"": order}).items()
        for row in rows[: 8 if len(sheets) <= 12 else 4]
    ]


def write_left_out(folder: Path, left_out: Mapping[str, str]) -> None:
    if left_out:
        write_table(
            folder / "left_out.csv", pd.DataFrame(left_out.items(), columns=["image", "cause"])
        )


def write_audit(folder: Path, audit: Audit, context: Context) -> None:
    if context.baselines:  # This release has one figure for each label: the audit's.
        kept, hidden = (
            {name: Score(each.filtered, each.interval) for name, each in side.items()}
            for side in (audit.keep, audit.hide)
        )
        ours = {_OURS: Comparison(kept, hidden)}
        context = replace(context, baselines={**ours, **context.baselines})
    report = report_of(audit, context)
    write_report(folder, render_report(report, render_pictures(context).strip()), report)
    save_trade_off(folder, report)
    write_left_out(folder, context.left_out)
