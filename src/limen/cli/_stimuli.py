"""`limen stimuli` and `limen observe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limen import workflows
from limen.cli._commands import Options, OutFolder, command, numbers
from limen.cli._printing import finish, say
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


Models = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]MODEL",
        help="viola-jones, cascade, yunet, a Limen model's file, a pretrained network's name "
        "or folder, an ONNX file, a CSV of scores, or FILE.py:FUNCTION. Repeat for each. "
        "By default, the first two.",
    ),
]


def _show(result: "StimulusSet", *, strict: bool = False) -> None:
    summary = result.summary
    say(f"{summary['images']:,} images from {summary['sources']:,} sources.")
    for sentence in (summary["conclusion"], *summary["notes"]):
        say(sentence)
    say(f"Report: {result.out / 'report.html'}")
    finish(left_out=result.left_out, passed=not (strict and summary["verdict"] == "shortcut"))


@command(kinds, "make_branches", flags={"find_faces": "--find-faces/--whole"})
def branches(
    options: Options,
    face_size: Annotated[
        str | None,
        typer.Option(metavar="LOW[,HIGH]", help="The face's height; 50,250 in a scene of 300."),
    ] = None,
    place: Annotated[
        str | None,
        typer.Option(metavar="X,Y", help="The face's centre, from 0 to 1; random by default."),
    ] = None,
) -> None:
    """Make Face in the Branches scenes: occluded faces, and matched scenes without one.

    Example: limen stimuli branches photos --levels 0.1,0.2,0.3 --out scenes
    """
    if face_size is not None:
        heights = numbers(face_size, "--face-size", int, (1, 2))
        options["face_size"] = heights[0], heights[-1]
    if place is not None:
        options["place"] = numbers(place, "--place", float, (2,))
    _show(workflows.make_branches(**options))


@command(kinds, "make_finder")
def finder(options: Options) -> None:
    """Make Fast Face Finder crops and foils, matched in luminance and contrast.

    Example: limen stimuli finder photos --faces faces.csv --missed --out crops
    """
    _show(workflows.make_finder(**options))


def _add_kind(workflow: str, kind: str, purpose: str) -> None:
    def make(options: Options) -> None:
        _show(getattr(workflows, workflow)(kind, **options))

    make.__doc__ = f"{purpose}\n\nExample: limen stimuli {kind} photos --out {kind}"
    command(kinds, workflow, name=kind, without=["kind"])(make)


for _kind, _purpose in _SCRAMBLED.items():
    _add_kind("make_scrambled", _kind, _purpose)
for _kind, _purpose in _GRADED.items():
    _add_kind("make_degraded", _kind, _purpose)


@command(kinds, "make_masks")
def masks(options: Options) -> None:
    """Make high-contrast masks for backward masking.

    Example: limen stimuli masks photos --style mosaic --out masks
    """
    _show(workflows.make_masks(**options))


@command(kinds, "check_stimuli")
def check(options: Options) -> None:
    """Check any labelled images for shortcuts. The exit status is 3 if there is one.

    Example: limen stimuli check images --labels labels.csv --out check
    """
    _show(workflows.check_stimuli(**options), strict=True)


@command(app, "observe", flags={"answers": "--answer"}, without=["models"])
def observe(options: Options, out: OutFolder, model: Models = None) -> None:
    """Give models the same trials as people, and see who errs like whom.

    Example: limen observe scenes --trials trials.csv --out comparison
    """
    from limen.observe import model_name
    from limen.workflows import DETECTORS

    models: dict[str, str] = {}
    for item in model or DETECTORS:
        is_named = "=" in item and not Path(item).exists()
        name, given = item.split("=", 1) if is_named else (model_name(item), item)
        if models.setdefault(name, given) != given:
            raise InputError(f"Two models are named '{name}'. Name one with --model NAME=MODEL.")
    result = workflows.observe(models=models, out=out, **options)
    say("\n".join(result.sentences))
    say(f"Report: {result.out / 'report.html'}")
    finish(left_out=result.left_out)
