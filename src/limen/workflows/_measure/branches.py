"""`limen stimuli branches`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from limen.arrays import Pixels
from limen.detect import choose_finder
from limen.errors import InputError
from limen.faces import Finder
from limen.io import PathLike, list_images, read_image, resize
from limen.options import shares
from limen.parallel import parallel_map
from limen.stimuli import (
    TEXTURE_FACE,
    Box,
    Made,
    SceneLayout,
    StimulusRecipe,
    StimulusSet,
    branch_scenes,
    check_request,
    check_visible,
    checked_levels,
    crop,
    inside,
    own_seed,
    report_set,
    shuffled,
    staged_set,
    synthesise_texture,
    write_images,
)

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1.0)

_SCENES_A_THICKET = 400
_TEXTURE_STEPS = 60
# The head around a pose's centre: left, top, width and height, in its sides.
_HEAD = np.array([-0.57, -0.78, 1.14, 1.47])


@shares()
def make_branches(
    images: PathLike,
    *,
    out: PathLike,
    count: int = 720,
    levels: Sequence[float] = LEVELS,
    size: int = 300,
    face_size: tuple[int, int] | None = None,
    place: tuple[float, float] | None = None,
    distractors: int = 2,
    textures: int = 0,
    find_faces: bool | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> StimulusSet:
    """Write Face in the Branches scenes: faces behind branches, and distractors without one.

    Parameters
    ----------
    images : folder
        A folder of photos of faces.
    out : folder
        The folder to write.
    count : int
        How many scenes to write, distractors included.
    levels : sequence of float
        The shares of the face that show, from 0 to 1.
    size : pixels
        A scene's side, in pixels.
    face_size : (low, high), optional
        The range of face heights; by default a sixth to five sixths of the scene.
    place : (x, y), optional
        The face's centre, as shares of the width and height; random by default.
    distractors : int
        How many scenes without a face go with each that has one.
    textures : int
        How many Portilla-Simoncelli backgrounds to make, in place of noise.
    find_faces : bool, optional
        Crop each photo to its face; by default it is done if most photos have one.

    Returns
    -------
    StimulusSet
    """
    check_request(count, size, together=1 + distractors)
    heights = face_size or (max(16, round(size / 6)), max(16, round(size * 5 / 6)))
    layout, steps = SceneLayout(size, heights, place), checked_levels(levels, check_visible)
    if not 0 <= textures <= 1000:
        raise InputError(f"--textures runs from 0 to 1,000, not {textures}.")
    folder, targets = Path(images).resolve(), count // (1 + distractors)
    with staged_set(out, [images], force, scheduler) as stage:
        names = shuffled(list_images(images), seed)[: max(targets, 20)]
        boxes, left_out, notes = _locate(folder, names, find_faces, jobs)
        sources = list(boxes)
        swatches = [
            ([(name, boxes[name]) for name in shuffled(sources, seed + number)[:4]], seed + number)
            for number in range(textures)
        ]
        weave = partial(_background, folder)
        doing = "Making textures" if textures else None
        backgrounds = list(parallel_map(weave, swatches, jobs=jobs, description=doing))

        def recipes() -> Iterator[StimulusRecipe]:
            # Each pass through the faces shifts the levels, so that a face meets them all.
            cycle = math.lcm(len(sources), len(steps))
            for number in range(targets):
                source = sources[(number + number // cycle) % len(sources)]
                scenes = count // targets + (number < count % targets)
                level = steps[number % len(steps)]
                yield StimulusRecipe(
                    source, own_seed(seed, number), level, scenes, "", number, boxes[source]
                )

        make = _SceneMaker(folder, layout, backgrounds, seed)
        files = write_images(stage, make, recipes(), total=targets, jobs=jobs)
        if targets < len(steps):
            notes.append(f"{count} scenes reach only {targets} of the levels. Raise --count.")
        return report_set(
            stage,
            out,
            files,
            kind="branches",
            settings={**asdict(layout), "levels": steps, "textures": textures, "seed": seed},
            level_means="visible fraction of the face",
            notes=notes,
            left_out=left_out,
            also_used=[name for faces, _ in swatches for name, _ in faces],
        )


@dataclass(frozen=True)
class _SceneMaker:
    folder: Path
    layout: SceneLayout
    textures: list[Pixels]
    seed: int

    def __call__(self, recipe: StimulusRecipe) -> list[Made]:
        scene = branch_scenes(
            _face(self.folder, recipe.source, recipe.box),
            recipe.level or 0.0,
            layout=self.layout,
            distractors=recipe.count - 1,
            textures=self.textures,
            seed=recipe.seed,
            thicket_seed=own_seed(self.seed, recipe.number // _SCENES_A_THICKET),
        )
        details = dict(
            zip(("face_x", "face_y", "face_width", "face_height"), scene.box, strict=True)
        )
        target = Made(
            scene.target, "face", {"face_visible": round(scene.visible, 4), **details}, scene.mask
        )
        return [target, *(Made(pixels, "no face") for pixels in scene.distractors)]


def _face(folder: Path, name: str, box: Box | None) -> Pixels:
    photo = read_image(folder / name)
    return photo if box is None else crop(photo, box)


def _background(folder: Path, swatch: tuple[list[tuple[str, Box | None]], int]) -> Pixels:
    """Return a texture with the statistics of four faces."""
    sources, seed = swatch
    faces = [
        resize(_face(folder, *sources[i % len(sources)]), (TEXTURE_FACE,) * 2) for i in range(4)
    ]
    return synthesise_texture(np.block([faces[:2], faces[2:]]), steps=_TEXTURE_STEPS, seed=seed)


def _locate(
    folder: Path, names: list[str], find_faces: bool | None, jobs: int | None
) -> tuple[dict[str, Box | None], dict[str, str], list[str]]:
    """Return each usable photo's face (None for all of it), those left out, and any notes."""
    search = partial(_find_head, folder, None if find_faces is False else choose_finder())
    results = parallel_map(search, names, jobs=jobs, description="Finding faces", threads=True)
    found = dict(zip(names, results, strict=True))
    left_out = {name: box for name, box in found.items() if isinstance(box, str)}
    boxes = {name: box for name, box in found.items() if not isinstance(box, str)}
    faceless, notes = [name for name, box in boxes.items() if box is None], []
    if find_faces is None and len(faceless) > len(boxes) / 2:
        boxes = dict.fromkeys(boxes)
        notes.append("Most images show no face to the detector, so each is used whole, as a crop.")
    elif find_faces is not False:
        left_out |= {name: f"{name}: no face found. --whole uses it as it is." for name in faceless}
        boxes = {name: box for name, box in boxes.items() if box is not None}
    if not boxes:
        raise InputError(f"{folder}: no image can be used. {next(iter(left_out.values()))}")
    return boxes, left_out, notes


def _find_head(folder: Path, finder: Finder | None, name: str) -> Box | str | None:
    try:
        photo = read_image(folder / name)
    except InputError as error:
        return str(error)
    if np.ptp(photo) == 0:
        return f"{name}: the picture is blank."
    if finder is None or not len(poses := finder.find(photo)):
        return None
    x, y, side, _ = poses[0]
    return inside([x, y, 0, 0] + side * _HEAD, photo.shape)
