"""`protect`, `apply` and `audit`."""

from collections.abc import Sequence

from limen.audit import Recogniser
from limen.errors import InputError
from limen.io import PathLike
from limen.parallel import cluster
from limen.protect import (
    ApplyResult,
    AuditResult,
    AuditSettings,
    FaceSearch,
    Output,
    Recipe,
    Task,
    apply_filter,
    audit_outside,
    choose_method,
    names_of,
    protect_avatars,
    protect_folder,
)
from limen.protect import new_proof as new_proof
from limen.protect import report_proof as report_proof
from limen.protect import withdraw as withdraw
from limen.protect import write_summary as write_summary


def protect(
    images: PathLike,
    *,
    out: PathLike,
    labels: PathLike | None = None,
    hide: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    person: str | None = None,
    categorical: str | Sequence[str] = (),
    method: str | None = None,
    rank: int | None = None,
    noise: float | None = None,
    levels: int | None = None,
    sigma: float | None = None,
    blocks: int | None = None,
    box: tuple[float, float, float, float] | None = None,
    zones: float | None = None,
    rest: bool = True,
    drop: str | Sequence[str] = (),
    favour: str | Sequence[str] = (),
    size: int | None = None,
    colour: bool = False,
    find_faces: bool = False,
    finder: str | None = None,
    faces: PathLike | None = None,
    background: str = "none",
    window: float | None = None,
    recogniser: PathLike | Recogniser | None = None,
    tolerance: float | None = None,
    originals: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    force: bool = False,
) -> AuditResult:
    """Make avatars or fit a filter, release every image and video, and audit the files.

    Parameters
    ----------
    images : path
        A folder of photos or videos.
    out : path
        The folder to write: `release/` or `withheld/`, and the private key, filter and report.
    labels : path, optional
        A table with `image` and a column for each label. Without one, each subfolder is a person,
        and the method is "avatar".
    hide, keep : str or sequence of str
        The columns that must not be recovered, and those that must stay readable. By default the
        person is hidden.
    person : str, optional
        The column that says who is shown. If `hide` names others, name it there too to hide it.
    categorical : str or sequence of str
        Columns whose numbers are codes for classes.
    method : str, optional
        "avatar", "bottleneck", "linear", "mask", "convolution", "leace", "blur", "mosaic" or
        "crop". By default "avatar" if identity is hidden and nothing is kept, else "bottleneck".
    rank : int, optional
        How many numbers "bottleneck" or "linear" keeps of each image. Searched by default.
    noise : float, optional
        Noise added to a learned filter's numbers, in standard deviations.
    levels : int, optional
        Round each of those numbers to so many levels.
    sigma : float, optional
        The width of "blur", in output pixels.
    blocks : int, optional
        The blocks on each side of "mosaic".
    box : (left, top, right, bottom), optional
        The edges of "crop", from 0 to 1.
    zones : float, optional
        An avatar's dead zones and steps, as a multiple of the usual: 0 to 1.4.
    rest : bool
        Whether an avatar uses each person's own resting face, where there is enough of it.
    drop, favour : str or sequence of str
        An avatar's controls to leave out, and to show more finely. "eyes", "gaze", "brows",
        "mouth" and "head" name several at once.
    size : int, optional
        The output's longer side, in pixels.
    colour : bool
        Whether a filter works in colour. Avatars always do.
    find_faces : bool
        Whether to detect and align faces first.
    finder : {"yunet", "cascade"}, optional
        What finds them; by default yunet, if it is in the models folder.
    faces : path, optional
        A table of your own boxes or eye positions, in the finder's place.
    background : {"none", "removed", "kept"}
        Release crops alone, or put them back in place on a grey canvas or over the photo.
    window : float, optional
        The length of clips in seconds: by default 2 for avatars, and else 10.
    recogniser : path or callable, optional
        A face recogniser to add to the matchers: a pretrained network's name, an ONNX file,
        "file.py:function", or a function from RGB images (n, 128, 128, 3) to numbers (n, d).
    tolerance : float, optional
        The leak allowed above the baseline: by default 0.05 of AUC, and 0.15 for identity.
    originals : bool
        Whether the report shows original images.
    seed : int
        Seeds the fit and the audit. The release's names and noise come from its own secret.
    jobs : int, optional
        Workers to use; every core by default.
    force : bool
        Whether to replace earlier results in `out`.

    Returns
    -------
    AuditResult
        `audit` holds the verdict and figures, `images` is the folder of released or withheld
        files, and `report` the page's path.

    Examples
    --------
    >>> from limen import workflows
    >>> result = workflows.protect(
    ...     "demo/faces/images", labels="demo/faces/labels.csv", keep="smile", hide="person",
    ...     person="person", size=24, jobs=1, out="protected",
    ... )
    >>> result.audit.verdict, result.images.name
    ('pass', 'release')
    """
    person = person or (None if hide else "person")
    task = Task.of(keep, hide or str(person), person, categorical)
    chosen = choose_method(
        method or ("avatar" if task.hides_identity and not task.keep else "bottleneck"),
        rank=rank,
        noise=noise,
        levels=levels,
        sigma=sigma,
        blocks=blocks,
        box=box,
        zones=zones,
        rest=None if rest else False,
        drop=names_of(drop) or None,
        favour=names_of(favour) or None,
    )
    recipe = Recipe(chosen, size, colour, chosen.presentation(background, window))
    settings = AuditSettings(recogniser, tolerance, originals, seed)
    steps = task, recipe, FaceSearch(find_faces, finder, faces), settings, Output(out, force, jobs)
    if labels is None and (chosen.name != "avatar" or task != Task.of((), "person", "person")):
        raise InputError("Give --labels. Without a table, Limen can only make avatars.")
    if labels is None or chosen.name == "avatar":
        return protect_avatars(images, labels, *steps)
    return protect_folder(images, labels, *steps)


def apply(
    filter: PathLike,
    images: PathLike,
    *,
    out: PathLike,
    find_faces: bool = False,
    finder: str | None = None,
    faces: PathLike | None = None,
    background: str = "none",
    window: float | None = None,
    labels: PathLike | None = None,
    person: str | None = None,
    recogniser: PathLike | Recogniser | None = None,
    originals: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> ApplyResult:
    """Pass more images or videos through a saved filter. An interrupted run resumes.

    The output is withheld if the filter's audit did not pass, or did not cover this kind of output:
    stills or clips, their length, and the background. With `labels`, it is audited here and now.

    Parameters
    ----------
    filter : path
        A `filter.limen` file.
    images : path
        A folder, or one image or video.
    out : path
        The folder to write: `release/` or `withheld/`, with the key and the secret. With `labels`,
        also a report, and a copy of the filter that records this audit.
    find_faces : bool
        Whether to detect and align faces first, as the filter's own were.
    finder : {"yunet", "cascade"}, optional
        What finds them. A filter that was fitted with a finder keeps it.
    faces : path, optional
        A table of your own boxes or eye positions, in the finder's place.
    background : {"none", "removed", "kept"}
        Release crops alone, or put them back in place on a grey canvas or over the photo.
    window : float, optional
        The length of clips in seconds: by default 2 for avatars, and else 10.
    labels : path, optional
        A table with `image` and the labels that the filter hides, for an audit of these files.
    person : str, optional
        Its column that says who is shown, if not named as when the filter was made.
    recogniser : path or callable, optional
        A face recogniser to add to the matchers: a pretrained network's name, an ONNX file,
        "file.py:function", or a function from RGB images (n, 128, 128, 3) to numbers (n, d).
    originals : bool
        Whether the report shows original images.
    jobs : int, optional
        Workers to use; every core by default.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers see the same folders.
    force : bool
        Whether to replace earlier results in `out`.

    Returns
    -------
    ApplyResult
        `images` is the folder of filtered files. `withheld_because` is None if they may be shared.
        `audit` holds the findings, if there were `labels`.
    """
    search = FaceSearch(find_faces, finder, faces)
    output, settings = Output(out, force, jobs), AuditSettings(recogniser, originals=originals)
    with cluster(scheduler):
        return apply_filter(
            filter, images, search, background, window, output, labels, person, settings
        )


def audit(
    images: PathLike,
    filtered: PathLike,
    *,
    labels: PathLike,
    hide: str | Sequence[str],
    out: PathLike,
    keep: str | Sequence[str] = (),
    person: str | None = None,
    categorical: str | Sequence[str] = (),
    key: PathLike | None = None,
    find_faces: bool = False,
    finder: str | None = None,
    faces: PathLike | None = None,
    recogniser: PathLike | Recogniser | None = None,
    tolerance: float | None = None,
    originals: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    force: bool = False,
) -> AuditResult:
    """Try to recover the hidden labels from any tool's output, and write a report.

    Parameters
    ----------
    images : path
        The folder of originals.
    filtered : path
        The folder to judge. If a file in it changes meanwhile, there is no verdict.
    labels : path
        A table with `image`, which names an original, and a column for each label.
    hide, keep : str or sequence of str
        The columns that must not be recovered, and those that must stay readable.
    out : path
        The folder for `report.html` and `report.json`.
    person : str, optional
        The column that says who is shown. Name it in `hide` too, to test identity.
    categorical : str or sequence of str
        Columns whose numbers are codes for classes.
    key : path, optional
        A table of `image` and `released`. By default files pair by name, whatever the extension.
    find_faces : bool
        Whether to detect and align faces first.
    finder : {"yunet", "cascade"}, optional
        What finds them; by default yunet, if it is in the models folder.
    faces : path, optional
        A table of your own boxes or eye positions, in the finder's place.
    tolerance : float, optional
        The leak allowed above the baseline: by default 0.05 of AUC, and 0.15 for identity.
    recogniser : path or callable, optional
        A face recogniser to add to the matchers: a pretrained network's name, an ONNX file,
        "file.py:function", or a function from RGB images (n, 128, 128, 3) to numbers (n, d).
    originals : bool
        Whether the report shows original images.
    seed : int
        Seeds the sample, the folds and the bootstrap.
    jobs : int, optional
        Workers to use; every core by default.
    force : bool
        Whether to replace earlier results in `out`.

    Returns
    -------
    AuditResult
        `audit` holds the verdict and figures, `sentences` and `advice` the same in words, and
        `report` the page's path.
    """
    return audit_outside(
        images,
        filtered,
        key,
        labels,
        Task.of(keep, hide, person, categorical),
        FaceSearch(find_faces, finder, faces),
        AuditSettings(recogniser, tolerance, originals, seed),
        Output(out, force, jobs),
    )
