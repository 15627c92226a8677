"""`audit`: judge the output of any tool."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from limen.audit._audit import Evidence, run_audit
from limen.audit._page import Context
from limen.audit._wording import sentences
from limen.errors import InputError
from limen.io import match_images, numeric_column, read_labels, staged_folder
from limen.io._files import PathLike
from limen.io._images import Mode, has_metadata
from limen.io._video import is_video
from limen.workflows import _audit_report, _evidence, _filter_explanation
from limen.workflows._audit_report import AuditResult
from limen.workflows._audit_views import Viewer
from limen.workflows._material import Material, list_material, pictures, read_faces
from limen.workflows._recogniser import Recogniser, load_recogniser
from limen.workflows._sample import MAX_SAMPLE_VALUES, Task, read_labelled

_log = logging.getLogger(__name__)

_DESIGN = (
    "The filter came from elsewhere. If it was fitted on these very images, the figures can be "
    "too kind: audit it on others."
)


def audit(
    images: PathLike,
    filtered: PathLike,
    *,
    labels: PathLike,
    hide: str | Sequence[str],
    out: PathLike,
    keep: str | Sequence[str] = (),
    person: str | None = None,
    categorical: str | Sequence[str] = (),
    key: PathLike | None = None,
    find_faces: bool = False,
    faces: PathLike | None = None,
    recogniser: PathLike | Recogniser | None = None,
    tolerance: float | None = None,
    originals: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    force: bool = False,
) -> AuditResult:
    """Try to recover the hidden labels from `filtered`, whose originals are in `images`.

    Files are paired by relative name, whatever their extension, or else by `key`.
    """
    folder, names = list_material(images)
    filtered_folder, filtered_names = list_material(filtered)
    labelled = read_labelled(labels, names, Task.of(keep, hide, person, categorical))
    pairs = _pairs(names, filtered_names, key)
    unpaired = sorted(set(labelled.places["image"]) - set(pairs["image"]))
    if len(unpaired) == labelled.places["image"].nunique():
        raise InputError(
            f"{filtered}: no file here is named like a labelled original, such as "
            f"'{unpaired[0]}'. If the files were renamed, give the pairing with --key."
        )
    if unpaired:
        _log.warning(
            "%d labelled originals, such as %s, have no filtered file.", len(unpaired), unpaired[0]
        )
    labelled = labelled.without(unpaired)
    given = None if faces is None else read_faces(faces, names)
    embedder = None if recogniser is None else load_recogniser(recogniser)

    inputs = [images, filtered, labels]
    with staged_folder(out, force=force, inputs=inputs, replaces=["left_out.csv"]) as stage:
        if (Path(out) / "filter.limen").exists():
            raise InputError(f"{out}: holds a filter's own report. Choose another --out.")
        material = Material(folder, stage.resolve() / ".faces", find_faces or bool(given), given)
        delivered = _evidence.Delivered.of(material, filtered_folder, pairs)
        shape, mode = _working_shape(delivered, list(pairs["released"]), len(labelled.places))
        sample, clear, left_out = _evidence.draw_sample(labelled, material, shape, mode, seed, jobs)
        reader = delivered.reader(shape, mode)
        after, failed = _evidence.read_sample(sample.places, reader, "Reading the release", jobs)
        clear = clear[~sample.places["image"].isin(list(failed)).to_numpy()]
        sample, left_out = sample.without(list(failed)), left_out | failed
        subjects, viewer = sample.subjects(seed), Viewer(sample, delivered, embedder, jobs)
        before, views = viewer.clear(clear), [viewer.filtered(after)]
        evidence = Evidence(subjects, before, views, views)
        found = run_audit(evidence, tolerance)
        context = Context(
            design=_DESIGN,
            examples=_audit_report.examples(clear if originals else None, after, subjects),
            baselines=_audit_report.baselines(clear, evidence),
            hashes={"filter": None, **_audit_report.hash_files(filtered_folder, filtered_names)},
            advice=_filter_explanation.advice(found, None),
            cautions=_filter_explanation.same_photo_cautions(found)
            + _file_cautions(filtered_folder, filtered_names, pairs, renamed=key is not None),
            left_out=left_out,
            blanked=_evidence.blanked_shares(labelled, material),
        )
        _audit_report.write_audit(stage, found, context)
    said = (*sentences(found), *context.cautions)
    report = Path(out) / "report.html"
    return AuditResult(found, said, tuple(context.advice), report, Path(filtered), left_out)


def _pairs(names: Sequence[str], filtered: Sequence[str], key: PathLike | None) -> pd.DataFrame:
    """Return a key: `image` and `released`, and `face` and `start_s` where they apply."""
    if key is None:
        return pd.DataFrame({"image": names, "released": match_images(names, filtered)}).dropna()
    table = read_labels(key, names, required=["released"], within=("face", "start_s"))
    found = pd.Series(match_images(table["released"], filtered), index=table.index)
    if found.isna().any():
        line = found.isna().idxmax()
        raise InputError(f"{key}, line {line}: no filtered file named '{table['released'][line]}'.")
    if "start_s" in table:
        table["start_s"] = numeric_column(table, "start_s")
    return table.assign(released=found)


def _working_shape(
    delivered: _evidence.Delivered, files: Sequence[str], n_rows: int
) -> tuple[tuple[int, int], Mode]:
    """Work in colour if the files have any, and as large as they and the memory budget allow."""

    def has_colour(name: str) -> bool:
        try:
            (picture,) = pictures(delivered.folder / name, [0], "colour")
        except InputError:
            return False
        return bool(np.ptp(picture, axis=2).max() > 3)

    colour = any(map(has_colour, files[:: len(files) // 25 + 1]))
    side = int(np.clip((MAX_SAMPLE_VALUES / n_rows / (3 if colour else 1) / 4) ** 0.5, 64, 128))
    release = Material(delivered.folder, delivered.material.scratch, delivered.shows_scene)
    return _evidence.usual_size(release, files, side), "colour" if colour else "grey"


def _file_cautions(
    folder: Path, names: Sequence[str], pairs: pd.DataFrame, *, renamed: bool
) -> list[str]:
    """Point out what the files give away outside their pixels."""
    cautions = []
    if not renamed:
        cautions.append("The files keep their originals' names, and so their order. Rename them.")
    if tagged := sum(has_metadata(folder / name) for name in names if not is_video(name)):
        cautions.append(
            f"{tagged:,} files hold metadata, which can include a place or a thumbnail."
        )
    if strays := len(set(names) - set(pairs["released"])):
        cautions.append(f"{strays:,} files have no original, and were not tested.")
    return cautions
