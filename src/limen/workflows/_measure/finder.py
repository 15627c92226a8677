"""`limen stimuli finder`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from limen.arrays import Floats
from limen.detect import FaceDetector, box_overlaps, read_faces, viola_jones
from limen.errors import InputError
from limen.io import PathLike, leave_all_but, list_images, match_images, read_image
from limen.options import shares
from limen.stimuli import (
    MIN_CONTRAST,
    Made,
    StimulusRecipe,
    StimulusSet,
    check_request,
    crop,
    face_free_boxes,
    inside,
    matched_crops,
    own_seed,
    report_set,
    shuffled,
    staged_set,
    write_images,
)

_MIN_FACE = 24
_FOUND_OVERLAP = 0.3
_COLUMNS = ("source_x", "source_y", "source_width", "source_height")


@shares()
def make_finder(
    images: PathLike,
    *,
    out: PathLike,
    faces: PathLike | None = None,
    missed: bool = False,
    count: int | None = None,
    size: int = 250,
    foils: int = 2,
    match_spectrum: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> StimulusSet:
    """Write grey crops of faces, each with face-free crops of the same photo.

    Parameters
    ----------
    images : folder
        A folder of photos.
    out : folder
        The folder to write.
    faces : file, optional
        A CSV, COCO or FDDB file of every face in the photos. Without it, Limen's detector finds
        them.
    missed : bool
        Keep only the faces that Viola-Jones misses.
    count : int, optional
        The most images to write, foils included.
    size : pixels
        A crop's width, in pixels.
    foils : int
        How many face-free crops go with each face.
    match_spectrum : bool
        Whether a face and its foils are given one radial spectrum.

    Returns
    -------
    StimulusSet
    """
    check_request(count, size, together=1 + foils)
    with staged_set(out, [images, faces], force, scheduler) as stage:
        names, notes = list_images(images), []
        known = None if faces is None else _known_faces(faces, names)
        if known is None:
            notes.append("A foil may hold a face that the detector missed. --faces rules that out.")
        leave_all_but(known or names, f"not in {faces}")
        names = shuffled(sorted(known or names), seed)
        recipes = (
            StimulusRecipe(
                name, own_seed(seed, number), count=1 + foils, faces=known and known[name]
            )
            for number, name in enumerate(names)
        )
        make = _CropMaker(Path(images).resolve(), size, missed, match_spectrum)
        files = write_images(
            stage,
            make,
            recipes,
            total=len(names),
            jobs=jobs,
            batch=1,
            limit=count,
            why_none=f"No face was found{' that Viola-Jones misses' if missed else ''}.",
        )
        if count is not None and len(files.manifest) < count:
            notes.append(f"The photos gave {len(files.manifest):,} of the {count:,} images asked.")
        settings = {"size": size, "missed": missed, "match_spectrum": match_spectrum, "seed": seed}
        why = "no face to crop"
        if count is not None:
            why += ", or not needed for this --count"
        return report_set(
            stage, out, files, kind="finder", settings=settings, notes=notes, why_unused=why
        )


def _known_faces(path: PathLike, names: list[str]) -> dict[str, tuple[Floats, ...]]:
    regions = read_faces(Path(path), scored=False).regions
    matched = zip(match_images(regions, names), regions.values(), strict=True)
    known: dict[str, tuple[Floats, ...]] = {
        name: (found.bounds(), found.crowds) for name, found in matched if name is not None
    }
    if not known:
        raise InputError(f"{path}: it names none of the images, such as '{names[0]}'.")
    return known


@dataclass(frozen=True)
class _CropMaker:
    folder: Path
    width: int
    missed: bool
    match_spectrum: bool

    def __call__(self, recipe: StimulusRecipe) -> list[Made]:
        photo, rng = read_image(self.folder / recipe.source), np.random.default_rng(recipe.seed)
        faces, crowds = recipe.faces or (FaceDetector().detect(photo).boxes, np.empty((0, 4)))
        wanted = faces
        if self.missed and len(faces):
            overlaps = box_overlaps(faces, viola_jones(photo).boxes)
            wanted = faces[overlaps.max(axis=1, initial=0) < _FOUND_OVERLAP]
        boxes = [inside(face, photo.shape) for face in wanted]
        boxes = [box for box in boxes if _MIN_FACE <= min(box[2:]) >= max(box[2:]) / 3]
        made, avoided = [], np.vstack([faces, crowds])
        for box in boxes:
            foils = face_free_boxes(photo, avoided, box, recipe.count - 1, rng)
            if len(foils) < recipe.count - 1 or crop(photo, box).std() < MIN_CONTRAST:
                continue
            group = [box, *foils]
            crops = matched_crops(photo, group, self.width, match_spectrum=self.match_spectrum)
            made += [
                Made(pixels, "no face" if foil else "face", dict(zip(_COLUMNS, at, strict=True)))
                for foil, (pixels, at) in enumerate(zip(crops, group, strict=True))
            ]
        if len(wanted) and not made:
            raise InputError(
                "too little detail, or no room for face-free crops as large as the face."
                if boxes
                else f"its faces are under {_MIN_FACE} px, or outside the photo."
            )
        return made
