"""`apply`: stream more images and videos through a saved filter."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from limen.errors import InputError
from limen.io import sha256_file, staged_folder
from limen.io._files import PathLike
from limen.parallel import cluster
from limen.workflows import _release
from limen.workflows._audit_report import write_left_out
from limen.workflows._filter_file import load_filter
from limen.workflows._material import Material, list_material, read_faces

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ApplyResult:
    """`images` is the `release` folder, or `withheld` with the cause in `withheld_because`."""

    images: Path
    n_files: int
    n_blanked_frames: int
    withheld_because: str | None
    left_out: Mapping[str, str]


def apply(
    filter: PathLike,
    images: PathLike,
    *,
    out: PathLike,
    find_faces: bool = False,
    faces: PathLike | None = None,
    background: str = "none",
    window: float = 10.0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> ApplyResult:
    """Filter a folder, or one file, into `out`. An interrupted run resumes when run again."""
    saved = load_filter(filter)
    folder, names = list_material(images)
    given = None if faces is None else read_faces(faces, names)
    find_faces = find_faces or given is not None
    if saved.find_faces and not find_faces:
        raise InputError(f"{filter}: fitted on faces found in photos. Add --find-faces or --faces.")
    presentation = _release.Presentation(background, window)
    presentation.check(names, find_faces)
    because = None
    if saved.verdict != "pass":
        because = f"The filter's audit did not pass ({saved.verdict}). See its report for advice."
    elif background == "kept":
        because = "No audit has judged these backgrounds. Run limen audit --find-faces on them."
    for caution in presentation.cautions(names):
        _log.warning(caution)
    files = [sha256_file(file) for file in (filter, faces) if file is not None]
    run = _release.resume_key(folder, names, files, find_faces, presentation)
    with (
        staged_folder(
            out, force=force, inputs=[images, filter], replaces=_release.RESULTS, resume_key=run
        ) as stage,
        cluster(scheduler),
    ):
        material = Material(folder, stage.resolve() / ".faces", find_faces, given)
        delivery = _release.deliver(saved, material, names, stage, presentation, jobs)
        write_left_out(stage, delivery.left_out)
        name = _release.publish(delivery, passed=because is None)
    blanked = int(delivery.blanked["frames"].sum())
    return ApplyResult(Path(out) / name, len(delivery.key), blanked, because, delivery.left_out)
