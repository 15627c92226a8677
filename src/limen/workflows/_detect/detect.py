"""`limen detect`: find the faces in a folder or list of photos."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from limen.detect import (
    FINDERS,
    FaceDetector,
    SecondStage,
    choose_first_stage,
    choose_format,
    list_photos,
    write_faces_of,
)
from limen.errors import InputError
from limen.io import PathLike, staged_file, staged_folder
from limen.options import FIRST_STAGE, shares
from limen.parallel import cluster


@dataclass(frozen=True, kw_only=True)
class DetectResult:
    """What `detect` found.

    Parameters
    ----------
    out : Path
        The file of faces.
    images, faces : int
        How many images were searched, and how many faces found.
    left_out : dict of str to str
        The cause for each photo that could not be used, by name.
    finder : str or None
        The first stage: "yunet" or "cascade", or None if it was a file of your own.
    """

    out: Path
    images: int
    faces: int
    left_out: dict[str, str]
    finder: str | None


@shares(FIRST_STAGE)
def detect(
    images: PathLike,
    *,
    out: PathLike,
    model: PathLike | None = None,
    list_file: PathLike | None = None,
    format: str | None = None,
    ellipses: bool = False,
    threshold: float | None = None,
    grouping: bool = True,
    draw: PathLike | None = None,
    finder: str | None = None,
    proposals: PathLike | None = None,
    min_size: float | None = None,
    step: float | None = None,
    frontal: bool = False,
    thorough: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> DetectResult:
    """Find the faces in photos, and write them to a file.

    Parameters
    ----------
    images : path
        A folder of photos, or one photo.
    out : file
        The file to write. With YuNet as the `finder`, CSV and COCO files hold five landmarks too.
    model : file, optional
        A second stage, from `train_detector`.
    list_file : file, optional
        The images to search: one name a line, a CSV file or a COCO file.
    format : {"fddb", "csv", "coco", "coco-results"}, optional
        By default, from the extension of `out`. The last is the list that pycocotools takes, and
        needs a COCO `list_file`.
    ellipses : bool
        Whether FDDB's format holds ellipses instead of boxes.
    threshold : float, optional
        The lowest score to report. The default gives few false alarms; `-math.inf` gives
        everything, for a curve.
    grouping : bool
        Whether the boxes of each face are merged into one.
    draw : folder, optional
        A folder for copies of the photos with their boxes.

    Returns
    -------
    DetectResult
        The counts, and the finder that was used.

    Examples
    --------
    >>> result = detect("demo/faces/images/000_smiling.png", out="found.csv", finder="cascade")
    >>> result.faces, result.finder
    (1, 'cascade')
    """
    photos = list_photos(Path(images), list_file)
    kind = choose_format(format, out, photos, ellipses=ellipses)
    second = None if model is None else SecondStage.load(Path(model))
    if second and second.finder and finder in {*FINDERS} - {second.finder}:
        raise InputError(
            f"This --model was trained behind the {second.finder} finder. Leave out --finder, "
            f"or train another with --finder {finder}."
        )
    if second and finder is None and proposals is None:
        finder = second.usual_finder
    first = choose_first_stage(
        photos.listed, finder, proposals,
        min_size=min_size, step=step, frontal=frontal, thorough=thorough,
    )  # fmt: skip
    detector = FaceDetector(second, proposer=first.proposer, threshold=threshold, grouping=grouping)
    inputs = [path for path in (images, model, list_file, proposals, finder) if path is not None]
    with (
        staged_folder(draw, force=force, inputs=inputs) if draw else nullcontext() as drawings,
        staged_file(out, force=force, inputs=inputs) as stage,
        stage.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        cluster(scheduler),
    ):
        counts = write_faces_of(
            photos,
            first,
            detector,
            file,
            kind=kind,
            ellipses=ellipses,
            drawings=drawings,
            jobs=jobs,
        )
    return DetectResult(out=Path(out), finder=first.finder, **vars(counts))
