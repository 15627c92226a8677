"""`limen stimuli` and `limen observe`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from limen import workflows
from limen.cli._options import Force, Images, Jobs, Labels, OutFolder, Scheduler, Seed, finish, say
from limen.cli._trial_options import (
    Answer,
    Correct,
    Image,
    Observer,
    Pair,
    Response,
    Rt,
    RtUnit,
    Truth,
    Where,
    take_layout,
)
from limen.errors import InputError

if TYPE_CHECKING:
    from limen.stimuli import StimulusSet

app = typer.Typer()
kinds = typer.Typer(no_args_is_help=True, subcommand_metavar="KIND IMAGES [OPTIONS]")
app.add_typer(
    kinds,
    name="stimuli",
    help="Make images and a manifest for a study, and check them for shortcuts.\n\n"
    "Example: limen stimuli branches photos --out scenes",
)

_COUNT = typer.Option("--count", metavar="N", help="The number of images to write, of all classes.")
Count = Annotated[int, _COUNT]
AnyCount = Annotated[int | None, _COUNT]
Levels = Annotated[
    str | None, typer.Option(metavar="A,B,...", help="The levels, in place of the usual ones.")
]
Square = Annotated[
    int | None, typer.Option(metavar="PIXELS", help="First crop and scale to a square this large.")
]
Foils = Annotated[int, typer.Option(metavar="N", help="Foils for each target.")]
Target = Annotated[
    str | None, typer.Option(metavar="COL", help="The right answers; truth or label by default.")
]
AnyLabels = Annotated[
    Path | None, typer.Option("--labels", metavar="CSV", help="A table with an image column.")
]

_GRADED = {
    "blur": "Blur images, by a Gaussian's σ in pixels.",
    "noise": "Add pixel noise, by its σ as a share of the grey range.",
    "contrast": "Lower the contrast, by the share that is kept.",
    "occlusion": "Hide images behind branches, by the visible fraction.",
    "rotation": "Turn images in a round window, by degrees clockwise.",
    "scale": "Shrink images on their canvas, by the share of the size that is kept.",
    "inversion": "Show images upright (level 0) and upside down (level 1).",
    "jpeg": "Compress images, by JPEG quality.",
}
_SCRAMBLED = {
    "matched-noise": "Pair images with noise that has their amplitude spectrum.",
    "texture": "Pair images with their Portilla-Simoncelli textures. Needs the textures extra.",
}


def _numbers(text: str, flag: str, kind: type = float, counts: tuple[int, ...] = ()) -> Any:
    try:
        values = tuple(kind(part) for part in text.split(","))
    except ValueError:
        values = ()
    if not values or (counts and len(values) not in counts):
        amount = " or ".join(map(str, counts)) + " " * bool(counts) + "whole " * (kind is int)
        raise InputError(f"{flag} takes {amount}numbers with commas between them, not '{text}'.")
    return values


def _show(result: "StimulusSet", *, strict: bool = False) -> None:
    summary = result.summary
    say(f"{summary['images']:,} images from {summary['sources']:,} sources.")
    for sentence in (summary["conclusion"], *summary["notes"]):
        say(sentence)
    say(f"Report: {result.out / 'report.html'}")
    finish(left_out=result.left_out, passed=not (strict and summary["verdict"] == "shortcut"))


@kinds.command()
def branches(
    images: Images,
    out: OutFolder,
    count: Count = 720,
    levels: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="Visible fractions; eight from 0.1 to 1 by default."),
    ] = None,
    size: Annotated[int, typer.Option(metavar="PIXELS", help="The scene's side.")] = 300,
    face_size: Annotated[
        str | None,
        typer.Option(metavar="LOW[,HIGH]", help="The face's height; 50,250 in a scene of 300."),
    ] = None,
    place: Annotated[
        str | None,
        typer.Option(metavar="X,Y", help="The face's centre, from 0 to 1; random by default."),
    ] = None,
    distractors: Annotated[
        int, typer.Option(metavar="N", help="Scenes without a face, for each with one.")
    ] = 2,
    textures: Annotated[
        int,
        typer.Option(metavar="N", help="Use this many Portilla-Simoncelli backgrounds, not noise."),
    ] = 0,
    find_faces: Annotated[
        bool | None,
        typer.Option(
            "--find-faces/--whole",
            help="Crop photos to their face, or use them whole. By default, crop if most have one.",
        ),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Make Face in the Branches scenes: occluded faces, and matched scenes without one.

    Example: limen stimuli branches photos --levels 0.1,0.2,0.3 --out scenes
    """
    options = dict(locals())
    del options["levels"]
    if levels is not None:
        options["levels"] = _numbers(levels, "--levels")
    if face_size is not None:
        heights = _numbers(face_size, "--face-size", int, (1, 2))
        options["face_size"] = heights[0], heights[-1]
    if place is not None:
        options["place"] = _numbers(place, "--place", float, (2,))
    _show(workflows.make_branches(**options))


@kinds.command()
def finder(
    images: Images,
    out: OutFolder,
    faces: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Every face, as CSV, COCO or FDDB; else they are found."),
    ] = None,
    missed: Annotated[
        bool, typer.Option("--missed", help="Keep only the faces that Viola-Jones misses.")
    ] = False,
    count: AnyCount = None,
    size: Annotated[int, typer.Option(metavar="PIXELS", help="The crops' width.")] = 250,
    foils: Foils = 2,
    match_spectrum: Annotated[
        bool, typer.Option("--match-spectrum", help="Match the radial spectrum too.")
    ] = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Make Fast Face Finder crops and foils, matched in luminance and contrast.

    Example: limen stimuli finder photos --faces faces.csv --missed --out crops
    """
    options = dict(locals())
    _show(workflows.make_finder(**options))


def _scrambled_command(kind: str) -> Callable[..., None]:
    def command(
        images: Images,
        out: OutFolder,
        count: AnyCount = None,
        size: Square = None,
        foils: Foils = 1,
        seed: Seed = 0,
        jobs: Jobs = None,
        scheduler: Scheduler = None,
        force: Force = False,
    ) -> None:
        options: dict[str, Any] = dict(locals(), kind=kind)
        _show(workflows.make_scrambled(**options))

    return command


def _graded_command(kind: str) -> Callable[..., None]:
    def command(
        images: Images,
        out: OutFolder,
        labels: AnyLabels = None,
        target: Target = None,
        levels: Levels = None,
        count: AnyCount = None,
        size: Square = None,
        seed: Seed = 0,
        jobs: Jobs = None,
        scheduler: Scheduler = None,
        force: Force = False,
    ) -> None:
        options: dict[str, Any] = dict(locals(), kind=kind)
        options["levels"] = None if levels is None else _numbers(levels, "--levels")
        _show(workflows.make_degraded(**options))

    return command


for _purposes, _build in ((_SCRAMBLED, _scrambled_command), (_GRADED, _graded_command)):
    for _kind, _purpose in _purposes.items():
        _help = f"{_purpose}\n\nExample: limen stimuli {_kind} photos --out {_kind}"
        kinds.command(_kind, help=_help)(_build(_kind))


@kinds.command()
def masks(
    images: Images,
    out: OutFolder,
    count: Count = 100,
    size: Square = None,
    style: Annotated[
        Literal["noise", "mosaic"], typer.Option(help="Scramble the phases, or shuffle pieces.")
    ] = "noise",
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Make high-contrast masks for backward masking.

    Example: limen stimuli masks photos --style mosaic --out masks
    """
    options = dict(locals())
    _show(workflows.make_masks(**options))


@kinds.command()
def check(
    images: Images,
    labels: Labels,
    out: OutFolder,
    target: Target = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Check any labelled images for shortcuts. The exit status is 3 if there is one.

    Example: limen stimuli check images --labels labels.csv --out check
    """
    options = dict(locals())
    _show(workflows.check_stimuli(**options), strict=True)


@app.command()
def observe(
    images: Annotated[
        Path, typer.Argument(metavar="IMAGES", help="A folder of images, or a stimulus set.")
    ],
    out: OutFolder,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]MODEL",
            help="viola-jones, detector, yunet, a Limen model's file, a pretrained network's name "
            "or folder, an ONNX file, a CSV of scores, or FILE.py:FUNCTION. Repeat for each. "
            "By default, the first two.",
        ),
    ] = None,
    labels: AnyLabels = None,
    target: Target = None,
    trials: Annotated[
        Path | None, typer.Option(metavar="CSV", help="People's trials, which the models repeat.")
    ] = None,
    counts: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV",
            help="In place of --trials: each image's correct and judgments, or its votes.",
        ),
    ] = None,
    condition: Annotated[
        str | None, typer.Option(metavar="COL", help="The trials' column to plot against.")
    ] = None,
    alternatives: Annotated[
        int | None,
        typer.Option(metavar="N", help="Images a trial, without --trials: 3 for branches, else 1."),
    ] = None,
    present: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that observers look for.")
    ] = None,
    classes: Annotated[
        Path | None, typer.Option(metavar="CSV", help="A table with columns class and answer.")
    ] = None,
    pool: Annotated[
        Literal["max", "mean", "sum"], typer.Option(help="How an answer's classes combine.")
    ] = "max",
    read_out: Annotated[
        bool,
        typer.Option(
            "--read-out",
            help="Train a cross-validated read-out for every network, not only for those whose "
            "classes do not give the answers.",
        ),
    ] = False,
    size: Annotated[
        int | None,
        typer.Option(
            metavar="PIXELS", help="The side of the networks' input, in place of their own."
        ),
    ] = None,
    cut: Annotated[
        float | None, typer.Option(metavar="X", help="A lone score above this means present.")
    ] = None,
    threshold: Annotated[
        float, typer.Option(help="The accuracy, corrected for chance, that defines a threshold.")
    ] = 0.5,
    observer: Observer = None,
    image: Image = None,
    response: Response = None,
    truth: Truth = None,
    correct: Correct = None,
    rt: Rt = None,
    rt_unit: RtUnit = None,
    pair: Pair = None,
    answer: Answer = None,
    where: Where = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Give models the same trials as people, and draw everyone on one psychometric plot.

    Example: limen observe scenes --trials trials.csv --out comparison
    """
    options = dict(locals())
    from limen.observe import model_name
    from limen.workflows import DETECTORS

    models: dict[str, str] = {}
    for item in options.pop("model") or DETECTORS:
        is_named = "=" in item and not Path(item).exists()
        name, given = item.split("=", 1) if is_named else (model_name(item), item)
        if models.setdefault(name, given) != given:
            raise InputError(f"Two models are named '{name}'. Name one with --model NAME=MODEL.")
    layout = take_layout(options)
    result = workflows.observe(models=models, layout=layout, **options)
    for sentence in result.summary["conclusions"] + result.summary["notes"]:
        say(sentence)
    say(f"Report: {result.out / 'report.html'}")
    finish(left_out=result.left_out)
