"""`limen export-missed`: the faces that a detector missed, with foils, ready for a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from limen.detect import pair_with_truth, photo_folder, write_missed
from limen.errors import InputError
from limen.io import PathLike, staged_folder
from limen.options import TRUE_FACES, shares


@dataclass(frozen=True)
class ExportResult:
    """What `export_missed` wrote.

    Parameters
    ----------
    out : Path
        The folder.
    faces, foils : int
        The number of crops of each kind.
    notes : list of str
        What to know about the pairing of detections and truth, and about missing foils.
    left_out : dict of str to str
        The cause for each photo that could not be used, by name.
    """

    out: Path
    faces: int
    foils: int
    notes: list[str]
    left_out: dict[str, str]


@shares(TRUE_FACES)
def export_missed(
    detections: PathLike,
    *,
    out: PathLike,
    images: PathLike | None = None,
    fddb: PathLike | None = None,
    truth: PathLike | None = None,
    fold: Sequence[int] = (),
    threshold: float | None = None,
    foils: int = 2,
    count: int | None = None,
    min_size: float = 20,
    size: int = 250,
    seed: int = 0,
    force: bool = False,
) -> ExportResult:
    """Export the faces that a detector missed, with face-free foils, for a study.

    A foil is cut at its face's size from a place that touches no true face.

    Parameters
    ----------
    out : folder
        The folder for `images/`, which are grey squares, and `labels.csv`.
    threshold : float, optional
        Detections that score under this are ignored.
    foils : int
        Foils for each face.
    count : int, optional
        Export only so many of the missed faces, at random.
    min_size : pixels
        Faces under so many pixels wide or high are ignored.
    size : pixels
        The side of each crop, in pixels.

    Returns
    -------
    ExportResult
        The numbers of faces and foils written.
    """
    folder = photo_folder(images, fddb)
    if folder is None:
        raise InputError("Give --images, the folder of the photos.")
    if foils < 0 or not 16 <= size <= 2000 or (count is not None and count < 1):
        raise InputError("--foils must be 0 or more, --count 1 or more, and --size 16 to 2,000.")
    inputs = [path for path in (detections, truth, folder) if path is not None]
    with staged_folder(out, force=force, inputs=inputs) as stage:
        paired = pair_with_truth(detections, truth, fddb, fold)
        faces, cut, left_out = write_missed(
            paired, folder, stage,
            threshold=threshold, min_size=min_size, count=count, foils=foils, size=size, seed=seed,
        )  # fmt: skip
    notes = list(paired.notes)
    if lacking := faces * foils - cut:
        notes.append(f"No face-free place was large enough for {lacking:,} of the foils.")
    return ExportResult(Path(out), faces, cut, notes, left_out)
