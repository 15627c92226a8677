"""The curves, figures and report of `limen score`."""

import heapq
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from limen.detect._curve_files import PublishedCurve, write_curves
from limen.detect._drawing import close_up
from limen.detect._face_files import Paired, locate_photos
from limen.detect._page import curves_figure, lines_table, score_page
from limen.detect._regions import Regions
from limen.detect._scoring import (
    ImageScore,
    RocCurve,
    average_precision,
    resampled_rates,
    roc_curve,
    score_image,
)
from limen.errors import InputError
from limen.io import PathLike, read_image
from limen.parallel import progress
from limen.report import image_uri, save_figure, write_report
from limen.stats import percentile_interval

FDDB_IMAGES = 2845
_FDDB_LIMITS = (284, 1000, 2000)
_KINDS = ("discrete", "continuous")
_SHOWN = 16
_NEEDS_PHOTOS = (
    "FDDB's overlaps are clipped to each photo, so the photos are needed: give their folder as "
    "--images. For unofficial, exact overlaps without them, give an ellipse list as --truth."
)


def write_scores(
    paired: Paired,
    folder: PathLike | None,
    others: Sequence[PublishedCurve],
    out: Path,
    *,
    fddb: bool,
    sha256: str,
) -> tuple[RocCurve, dict[str, Any]]:
    """Score by `fddb`'s pixel masks or else by exact areas; write and return curve and summary.

    `folder` holds the photos, and `sha256` is that of the file of detections.
    """
    faces, notes = paired.truth, list(paired.notes)
    photos = _locate(folder, list(faces.regions), required=fddb)
    scored = {
        name: score_image(
            paired.found[name], regions, mask_size=_size(photos[name]) if fddb else None
        )
        for name, regions in progress(faces.regions.items(), "Scoring")
    }
    results = list(scored.values())
    curve = roc_curve(results)
    write_curves(out, curve)
    count = len(results)
    share = count / FDDB_IMAGES if fddb else 1
    limits = [count * limit // FDDB_IMAGES for limit in _FDDB_LIMITS]
    limits = sorted(set(limits if fddb else (count // 100, count // 10, count)))
    if others and share != 1:
        notes.append(
            "The published curves are taken to cover all of FDDB, so their false positives "
            f"are scaled by {share:.3f}. The comparison is rough."
        )
    summary = {
        "format_version": 1,
        **_counts(results),
        "shapes": {
            "truth": _shape([image.truth for image in results]),
            "detections": _shape([image.found for image in results]),
        },
        "overlap": "pixel masks, as FDDB's evaluator draws them" if fddb else "exact areas",
        "hashes": {"truth": faces.digest(), "detections": sha256},
        **_rates(results, curve, limits),
        "average_precision": None if fddb else _precisions(results),
        "folds": _by_fold(scored, faces.folds, limits, out / "folds"),
        "published": _published_points(others, [limit / share for limit in limits]),
        **_worst(scored),
        "notes": notes,
    }
    summary["sentence"] = _sentence(summary)
    pictures = {
        kind: [_picture(entry, scored, photos) for entry in summary[kind]]
        for kind in ("misses", "false_alarms")
    }
    reach = max(1, limits[-1])
    figure = curves_figure({"These detections": curve}, others, reach=reach, share=share)
    plot = save_figure(out, "curves", figure, lines_table(figure))
    write_report(out, score_page(summary, plot, pictures), summary)
    return curve, summary


def _by_fold(
    scored: Mapping[str, ImageScore], fold_of: Mapping[str, int], limits: Sequence[int], out: Path
) -> dict[int, dict[str, Any]]:
    folds = {}
    for number in sorted(set(fold_of.values())):
        part = [scored[name] for name in scored if fold_of[name] == number]
        curve = roc_curve(part)
        write_curves(out, curve, f"fold-{number:02}-")
        allowed = [limit * len(part) // len(scored) for limit in limits]
        folds[number] = {**_counts(part), "points": _points(curve, allowed)}
    return folds


def _locate(folder: PathLike | None, names: list[str], *, required: bool) -> dict[str, str]:
    try:
        return {} if folder is None else locate_photos(folder, names)
    except InputError as error:
        raise InputError(f"{error} {_NEEDS_PHOTOS}" if required else str(error)) from error


def _size(path: str) -> tuple[int, int]:
    try:
        with Image.open(path) as image:
            return image.height, image.width
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: missing or damaged. {_NEEDS_PHOTOS}") from error


def _counts(images: Sequence[ImageScore]) -> dict[str, int]:
    return {
        "images": len(images),
        "faces": sum(len(image.truth) for image in images),
        "detections": sum(len(image.found) for image in images),
    }


def _shape(regions: Sequence[Regions]) -> str:
    return "ellipses" if any(each.are_ellipses for each in regions) else "rectangles"


def _points(curve: RocCurve, limits: Sequence[int]) -> list[dict[str, Any]]:
    return [
        {"false_positives": limit, **dict(zip(_KINDS, curve.at(limit), strict=True))}
        for limit in limits
    ]


def _rates(images: Sequence[ImageScore], curve: RocCurve, limits: Sequence[int]) -> dict[str, Any]:
    points, draws = _points(curve, limits), resampled_rates(images, limits)
    for index, point in enumerate(points):
        for column, kind in enumerate(_KINDS):
            point[f"{kind}_interval"] = percentile_interval(draws[:, index, column])
    overall = {
        "false_positives": round(curve.false_positives[0]),
        "discrete": float(curve.discrete[0]),
        "continuous": float(curve.continuous[0]),
        "missed": sum(len(image.missed) for image in images),
    }
    return {"points": points, "overall": overall}


def _precisions(images: Sequence[ImageScore]) -> dict[str, float]:
    values = average_precision(images)
    return {"at_50": float(values[0]), "at_75": float(values[5]), "mean": float(values.mean())}


def _published_points(curves: Sequence[PublishedCurve], limits: Sequence[float]) -> dict[str, Any]:
    table = {curve.name: [dict.fromkeys(_KINDS, np.nan) for _ in limits] for curve in curves}
    for curve in curves:
        for point, limit in zip(table[curve.name], limits, strict=True):
            point[curve.kind] = curve.at(limit)
    return table


def _worst(scored: Mapping[str, ImageScore]) -> dict[str, list[dict[str, Any]]]:
    """Return the largest missed faces, and the false alarms with the highest scores."""
    missed, false = [], []
    for name, image in scored.items():
        if len(image.missed):
            areas = image.truth.areas()
            missed += [(areas[face], name, face) for face in image.missed]
        false += [(image.found.scores[row], name, row) for row in image.false[:_SHOWN]]

    def entry(name: str, regions: Regions, row: int, overlaps: Any) -> dict[str, Any]:
        box = regions.bounds()[row].round(2).tolist()
        return {"image": name, "box": box, "overlap": float(overlaps[row].max(initial=0))}

    return {
        "misses": [
            entry(name, scored[name].truth, face, scored[name].overlaps.T)
            for _, name, face in heapq.nlargest(_SHOWN, missed)
        ],
        "false_alarms": [
            entry(name, scored[name].found, row, scored[name].overlaps) | {"score": float(value)}
            for value, name, row in heapq.nlargest(_SHOWN, false)
        ],
    }


def _picture(
    entry: Mapping[str, Any], scored: Mapping[str, ImageScore], photos: Mapping[str, str]
) -> str | None:
    try:
        pixels = read_image(photos[entry["image"]], mode="native")
    except (KeyError, InputError):
        return None
    image = scored[entry["image"]]
    return image_uri(close_up(pixels, np.array(entry["box"]), image.truth, image.found))


def _sentence(summary: Mapping[str, Any]) -> str:
    point = summary["points"][(len(summary["points"]) - 1) // 2]
    return (
        f"{point['discrete']:.1%} of {summary['faces']:,} faces are found at up to "
        f"{point['false_positives']:,} false positives in {summary['images']:,} images."
    )
