"""`audit`: judge the output of any tool."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from limen.audit import sentences
from limen.errors import InputError
from limen.io import (
    PathLike,
    has_metadata,
    is_video,
    leave_out,
    match_images,
    numeric_column,
    read_labels,
    staged_folder,
    use_only,
)
from limen.protect import _report
from limen.protect._examine import audit_release
from limen.protect._labelled import Labelled, Task, read_labelled
from limen.protect._report import AuditResult
from limen.protect._seal import Seal
from limen.protect._settings import AuditSettings, Output
from limen.protect._shared.run import SharedFiles
from limen.protect._sources import FaceSearch, list_sources

_log = logging.getLogger(__name__)

_NUMBERS = ("face", "start_s", "end_s")
_STALE = ("left_out.csv", "summary.html")


def audit_outside(
    images: PathLike,
    filtered: PathLike,
    key: PathLike | None,
    labels: PathLike,
    task: Task,
    search: FaceSearch,
    settings: AuditSettings,
    output: Output,
) -> AuditResult:
    """Try to recover the hidden labels from `filtered`, whose originals are in `images`.

    Files are paired by relative name, whatever their extension, or else by `key`.
    """
    out = output.folder
    sources, names = search.open(images)
    filtered_folder, filtered_names = list_sources(filtered)
    labelled = read_labelled(labels, names, task)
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
    used = pairs[pairs["image"].isin(labelled.places["image"])]
    use_only(filtered, [*used["released"]], "no labelled original")
    leave_out(unpaired, "no filtered file")
    leave_out({*names} - {*used["image"]}, f"no label in {labels}")

    inputs = [images, filtered, labels]
    with staged_folder(out, force=output.force, inputs=inputs, replaces=_STALE) as stage:
        if (Path(out) / "filter.limen").exists():
            raise InputError(f"{out}: holds a filter's own report. Choose another --out.")
        seal = Seal.of(filtered_folder, filtered_names)
        rows = _key_of(pairs, labelled, filtered_folder)
        release = SharedFiles(rows, sources.staged(stage), labelled)
        found, context = audit_release(release, settings, output.jobs)
        cautions = _file_cautions(filtered_folder, filtered_names, pairs, renamed=key is not None)
        context = replace(
            context,
            hashes={"filter": None, **seal.hashes},
            cautions=[*context.cautions, *cautions],
            folder=filtered_folder.name,
        )
        _report.write_audit(stage, found, context)
        seal.check(list_sources(filtered)[1])
    said = (*sentences(found), *context.cautions)
    report = Path(out) / "report.html"
    return AuditResult(found, said, tuple(context.advice), report, Path(filtered), context.left_out)


def _pairs(names: Sequence[str], filtered: Sequence[str], key: PathLike | None) -> pd.DataFrame:
    """Return a key: `image` and `released`, and others where they apply."""
    if key is None:
        return pd.DataFrame({"image": names, "released": match_images(names, filtered)}).dropna()
    table = read_labels(key, names, required=["released"], within=("face", "start_s"))
    found = pd.Series(match_images(table["released"], filtered), index=table.index)
    if found.isna().any():
        line = found.isna().idxmax()
        raise InputError(f"{key}, line {line}: no filtered file named '{table['released'][line]}'.")
    numbers = {name: numeric_column(table, name) for name in _NUMBERS if name in table}
    return table.assign(released=found, **numbers)


def _key_of(pairs: pd.DataFrame, labelled: Labelled, folder: Path) -> pd.DataFrame:
    """Give the labelled pairs a project's columns. With no column of people, each image is one."""
    rows = pairs[pairs["image"].isin(labelled.places["image"])]
    person = rows["image"] if labelled.person is None else rows["image"].map(labelled.people())
    batch = pd.factorize(rows["batch"])[0] if "batch" in rows else 0
    files = [str((folder / name).resolve()) for name in rows["released"]]
    rows = rows.reindex(columns=["image", *_NUMBERS, "released"])
    return rows.assign(person=person, batch=batch, file=files).reset_index(drop=True)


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
