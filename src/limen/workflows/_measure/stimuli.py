"""The kinds of `limen stimuli` that take any images, and the check of a set made elsewhere."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from limen.arrays import Floats, Pixels
from limen.errors import InputError
from limen.io import Mode, PathLike, list_images, read_image
from limen.options import STIMULI, shares
from limen.parallel import parallel_map
from limen.stimuli import (
    MASKS,
    SPECTRUM_TOLERANCE,
    Files,
    Made,
    StimulusRecipe,
    StimulusSet,
    check_request,
    check_texture_shape,
    checked_levels,
    degradation,
    degrade,
    image_cues,
    matched_noise,
    own_seed,
    report_set,
    shuffled,
    spectrum_error,
    staged_set,
    synthesise_texture,
    write_images,
)
from limen.trials import read_answer_key

_TEXTURE_SIDE = 256


@shares(STIMULI)
def make_degraded(
    kind: str,
    images: PathLike,
    *,
    out: PathLike,
    labels: PathLike | None = None,
    target: str | None = None,
    levels: Sequence[float] | None = None,
    count: int | None = None,
    size: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> StimulusSet:
    """Write every image at every level, or else `count` images spread evenly over both.

    Parameters
    ----------
    kind : str
        One of blur, noise, contrast, occlusion, rotation, scale, inversion and jpeg.
    out : folder
        The folder to write.
    labels : table, optional
        A table with `image` and each image's right answer.
    levels : sequence of float, optional
        In the kind's own unit, which the report names. Each kind has its usual ones.
    count : int, optional
        How many images to write.

    Returns
    -------
    StimulusSet

    Examples
    --------
    >>> made = make_degraded("blur", "demo/faces/images", levels=[0, 2], count=8, out="b", jobs=1)
    >>> made.manifest["level"].value_counts().tolist()
    [4, 4]
    """
    chosen = degradation(kind)
    steps = checked_levels(chosen.levels if levels is None else levels, chosen.check)
    if labels is None and target is not None:
        raise InputError("--target names a column, so it needs --labels.")
    names = list_images(images)
    truths = dict.fromkeys(names, "")
    if labels is not None:
        truths = dict(read_answer_key(labels, names, target)[["image", "truth"]].to_numpy())
    total = len(truths) * len(steps) if count is None else count
    check_request(total, size)
    sources = shuffled(list(truths), seed)
    recipes = (
        StimulusRecipe(name, own_seed(seed, n), steps[n % len(steps)], truth=truths[name])
        for n in range(total)
        for name in [sources[n // len(steps) % len(sources)]]
    )
    with staged_set(out, [images, labels], force, scheduler) as stage:
        make = partial(_degraded, Path(images).resolve(), size, kind)
        files = write_images(stage, make, recipes, total=total, jobs=jobs, batch=2)
        settings = {"levels": steps, "size": size, "seed": seed}
        return report_set(
            stage, out, files, kind=kind, settings=settings, level_means=chosen.meaning
        )


@shares(STIMULI)
def make_scrambled(
    kind: str,
    images: PathLike,
    *,
    out: PathLike,
    count: int | None = None,
    size: int | None = None,
    foils: int = 1,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> StimulusSet:
    """Write each image in grey as a `target`, with scrambled versions of it as foils.

    Parameters
    ----------
    kind : {"matched-noise", "texture"}
        A foil keeps the amplitude spectrum, or else the Portilla-Simoncelli statistics.
        Textures are 256 px square by default.
    out : folder
        The folder to write.
    count : int, optional
        How many images to write, foils included; by default every image is used once.
    foils : int
        How many foils each image gets.

    Returns
    -------
    StimulusSet
    """
    if kind not in ("matched-noise", "texture"):
        raise InputError(f"The kind is matched-noise or texture, not '{kind}'.")
    if foils < 1:
        raise InputError("--foils must be at least 1.")
    sources = shuffled(list_images(images), seed)
    total = len(sources) * (1 + foils) if count is None else count
    check_request(total, size, together=1 + foils)
    if kind == "texture":
        size = size or _TEXTURE_SIDE
        check_texture_shape((size, size))
    groups = math.ceil(total / (1 + foils))
    recipes = (
        StimulusRecipe(sources[n % len(sources)], own_seed(seed, n), count=1 + foils)
        for n in range(groups)
    )
    with staged_set(out, [images], force, scheduler) as stage:
        make = partial(_scrambled, Path(images).resolve(), size, kind)
        files = write_images(stage, make, recipes, total=groups, jobs=jobs, batch=1, limit=total)
        errors, notes = files.manifest.get("spectrum_error", pd.Series([0.0])), []
        if missed := int((errors > SPECTRUM_TOLERANCE).sum()):
            notes.append(
                f"{missed:,} of the foils miss their source's spectrum by over 2% in some band, at "
                f"worst {errors.max():.1%}: 8-bit noise cannot match a source that is very smooth, "
                "or largely black or white. See spectrum_error in the manifest."
            )
        settings = {"size": size, "foils": foils, "seed": seed}
        return report_set(stage, out, files, kind=kind, settings=settings, notes=notes)


@shares(STIMULI)
def make_masks(
    images: PathLike,
    *,
    out: PathLike,
    count: int = 100,
    size: int | None = None,
    style: str = "noise",
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> StimulusSet:
    """Write high-contrast masks for backward masking.

    Parameters
    ----------
    images : folder
        A folder of the images that are to be masked.
    out : folder
        The folder to write.
    count : int
        How many masks to write.
    style : {"noise", "mosaic"}
        Noise with an image's spectrum, or a grid of its pieces.

    Returns
    -------
    StimulusSet
    """
    if style not in MASKS:
        raise InputError(f"--style is {' or '.join(MASKS)}, not '{style}'.")
    check_request(count, size)
    sources = shuffled(list_images(images), seed)
    recipes = (StimulusRecipe(sources[n % len(sources)], own_seed(seed, n)) for n in range(count))
    with staged_set(out, [images], force, scheduler) as stage:
        make = partial(_masked, Path(images).resolve(), size, style)
        files = write_images(stage, make, recipes, total=count, jobs=jobs, batch=2)
        settings = {"size": size, "style": style, "seed": seed}
        return report_set(stage, out, files, kind="masks", settings=settings)


@shares(STIMULI)
def check_stimuli(
    images: PathLike,
    *,
    labels: PathLike,
    out: PathLike,
    target: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> StimulusSet:
    """Run the shortcut check on any labelled images, and write the contact sheet and reports.

    Parameters
    ----------
    labels : table
        A table with `image` and each image's right answer.
    out : folder
        The folder to write.

    Returns
    -------
    StimulusSet
    """
    key = read_answer_key(labels, list_images(images), target)
    with staged_set(out, [images, labels], force, scheduler, replaces=()) as stage:
        measure = partial(_measured, Path(images).resolve())
        results = parallel_map(measure, key["image"], jobs=jobs, description="Measuring")
        found = dict(zip(key["image"], results, strict=True))
        left_out = {name: cause for name, cause in found.items() if isinstance(cause, str)}
        if len(left_out) == len(key):
            raise InputError(f"No image could be read. {next(iter(left_out.values()))}")
        cues = [row for row in found.values() if not isinstance(row, str)]
        files = Files(key[~key["image"].isin(left_out)], cues, left_out)
        return report_set(stage, out, files, kind="check", settings={}, images=Path(images))


def _source(folder: Path, size: int | None, recipe: StimulusRecipe, mode: Mode = "grey") -> Pixels:
    image = read_image(folder / recipe.source, mode=mode)
    return image if size is None else np.array(ImageOps.fit(Image.fromarray(image), (size, size)))


def _degraded(folder: Path, size: int | None, kind: str, recipe: StimulusRecipe) -> list[Made]:
    image = _source(folder, size, recipe, "native")
    return [Made(degrade(image, kind, recipe.level or 0.0, seed=recipe.seed), recipe.truth)]


def _scrambled(folder: Path, size: int | None, kind: str, recipe: StimulusRecipe) -> list[Made]:
    image = _source(folder, size, recipe)
    made = [Made(image, "target")]
    for seed in range(recipe.seed, recipe.seed + recipe.count - 1):
        if kind == "texture":
            made.append(Made(synthesise_texture(image, seed=seed), "foil", {"seed": seed}))
        else:
            noise = matched_noise(image, seed=seed)
            error = round(spectrum_error(noise, image), 4)
            made.append(Made(noise, "foil", {"seed": seed, "spectrum_error": error}))
    return made


def _masked(folder: Path, size: int | None, style: str, recipe: StimulusRecipe) -> list[Made]:
    image = _source(folder, size, recipe)
    if min(image.shape) < 8 or np.ptp(image) == 0:
        raise InputError("a mask needs a picture that is not blank, of 8×8 or more.")
    return [Made(MASKS[style](image, np.random.default_rng(recipe.seed)), "mask")]


def _measured(folder: Path, name: str) -> Floats | str:
    try:
        return image_cues(read_image(folder / name), (folder / name).stat().st_size)
    except InputError as error:
        return str(error)
