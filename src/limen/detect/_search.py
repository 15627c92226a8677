"""Searching a folder or list of photos, and writing the faces as they are found."""

import os
import posixpath
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import TextIO

from limen.arrays import Pixels
from limen.detect import _writers
from limen.detect._boxes import Detections
from limen.detect._detector import FaceDetector
from limen.detect._drawing import draw_detections
from limen.detect._face_files import locate_photos
from limen.detect._first_stage import FirstStage, map_photos
from limen.detect._formats import FaceFile, format_of, read_image_list
from limen.detect._regions import Regions
from limen.detect._yunet_proposer import YuNetProposer
from limen.errors import InputError
from limen.io import PathLike, list_images, open_account, write_image

_FORMATS = ("fddb", "csv", "coco", "coco-results")


@dataclass(frozen=True)
class PhotoList:
    """The photos to search, with each one's path, and whether a list file `named` them."""

    listed: FaceFile
    paths: dict[str, str]
    named: bool


@dataclass
class SearchCounts:
    """How many images were searched and faces found, and the cause for each image left out."""

    images: int = 0
    faces: int = 0
    left_out: dict[str, str] = field(default_factory=dict)


def list_photos(images: Path, list_file: PathLike | None) -> PhotoList:
    """Return the photos in a folder, or those of them that a file names, or one photo."""
    if list_file is not None:
        listed = read_image_list(Path(list_file))
        return PhotoList(listed, locate_photos(images, listed.regions), True)
    folder, names = (images.parent, [images.name]) if images.is_file() else (images, None)
    names = names or list_images(folder)
    open_account(images, "file", names)
    root = f"{folder.resolve()}{os.sep}"
    paths = {name: root + name for name in names}
    return PhotoList(FaceFile(dict.fromkeys(names, Regions())), paths, False)


def choose_format(format: str | None, out: PathLike, photos: PhotoList, *, ellipses: bool) -> str:
    """Return the format that was asked for, or else the one that `out`'s extension suggests."""
    kind = format_of(Path(out)) if format is None else format.lower()
    if kind not in _FORMATS:
        raise InputError(f"--format must be one of {', '.join(_FORMATS)}, not '{format}'.")
    if ellipses and kind != "fddb":
        raise InputError("Only FDDB's format holds ellipses. Add --format fddb.")
    if kind == "coco-results" and not photos.listed.ids:
        raise InputError(
            "A COCO results list names its images by id. Give the COCO file that has those ids "
            "as --list."
        )
    return kind


def write_faces_of(
    photos: PhotoList,
    first: FirstStage,
    detector: FaceDetector,
    file: TextIO,
    *,
    kind: str,
    ellipses: bool,
    drawings: Path | None,
    jobs: int | None,
) -> SearchCounts:
    """Write the faces of each photo to `file`, and a copy with their boxes to `drawings`."""
    # FDDB's names have no extension. Those of a list are kept as they are.
    shorten, counts = kind == "fddb" and not photos.named, SearchCounts()
    short = _without_extensions(photos.paths) if drawings or shorten else {}

    def task(name: str) -> tuple[Detections | None, Path | None]:
        return first.boxes_of(name), drawings and drawings.resolve() / _drawing_name(short[name])

    def results() -> Iterator[tuple[str, tuple[int, ...], Detections]]:
        work = partial(_search, detector)
        for name, (shape, found) in map_photos(
            work, photos.paths, task, counts.left_out, jobs=jobs, description="Finding faces"
        ):
            counts.images, counts.faces = counts.images + 1, counts.faces + len(found)
            yield short[name] if shorten else name, shape, found

    landmarks = isinstance(first.proposer, YuNetProposer)
    # A second stage moves the boxes to where its ground truth had them.
    as_yunet = landmarks and not (detector.model and detector.grouping)
    outline = _writers.yunet_ellipses if as_yunet else _writers.plain_ellipses
    coco = _writers.write_coco if kind == "coco" else _writers.write_coco_results
    if kind == "fddb":
        _writers.write_fddb(file, results(), outline if ellipses else None)
    elif kind == "csv":
        _writers.write_csv(file, results(), landmarks=landmarks)
    else:
        coco(file, results(), photos.listed, landmarks=landmarks)
    if not counts.images:
        raise InputError(f"No image could be read. {next(iter(counts.left_out.values()))}")
    return counts


def _without_extensions(names: Collection[str]) -> dict[str, str]:
    """Drop each name's extension, unless two names would then be the same."""
    stems = {name: posixpath.splitext(name)[0] for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    return {name: stem if uses[stem.casefold()] == 1 else name for name, stem in stems.items()}


def _drawing_name(name: str) -> str:
    """Return a path that stays inside the folder, even if a list names a photo outside its own."""
    path = PureWindowsPath(name)
    parts = path.parts[bool(path.anchor) :]
    return "/".join("_" + part if part.startswith(".") else part for part in parts) + ".png"


def _search(
    detector: FaceDetector, image: Pixels, task: tuple[Detections | None, Path | None]
) -> tuple[tuple[int, ...], Detections]:
    proposals, drawing = task
    found = detector.detect(image, proposals)
    if drawing is not None:
        write_image(drawing, draw_detections(image, found), compression=1)
    return image.shape[:2], found
