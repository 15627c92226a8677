"""`protect`, `apply` and `audit`."""

from collections.abc import Sequence

from limen.audit import Recogniser
from limen.io import PathLike
from limen.options import ATTRIBUTES, AUDIT, AVATARS, FACES, FILTERS, shares
from limen.parallel import cluster
from limen.protect import (
    AuditResult,
    AuditSettings,
    FaceSearch,
    Output,
    ReleaseRequest,
    ReleaseResult,
    Task,
    audit_outside,
    choose_method,
    names_of,
    note_audit,
    person_column,
    release,
    request_to_apply,
)
from limen.protect import new_proof as new_proof
from limen.protect import report_proof as report_proof
from limen.protect import write_summary as write_summary


@shares(ATTRIBUTES, FILTERS, AVATARS, FACES, AUDIT)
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
    blend: int | None = None,
    size: int | None = None,
    colour: bool = False,
    find_faces: bool = False,
    finder: str | None = None,
    faces: PathLike | None = None,
    background: str = "none",
    window: float | None = None,
    sample: int | None = None,
    recogniser: PathLike | Recogniser | None = None,
    tolerance: float | None = None,
    originals: bool = True,
    networks: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> ReleaseResult:
    """Make avatars or fit a filter, release every image and video, and audit the files.

    Run into the same `out` again, it adds what is new, and audits all the files together.

    Parameters
    ----------
    images : folder
        A folder of photos or videos.
    out : folder
        The project: `release/` or `withheld/`, and the private key, filter and report.
    labels : table, optional
        A table with `image` and a column for each label. Without one, each subfolder is a person,
        and the method is "avatar".
    hide : column or columns
        A label that must not be recovered; by default, the person.
    size : pixels, optional
        The output's longer side, in pixels.
    sample : int from 1, optional
        Read and release at most so many stretches of each person's video, spread over their
        recordings. A larger number later adds to them.
    networks : bool
        If false, the audit leaves out the matchers that need a pretrained network, and says so.
    seed : int
        Seeds the fit and the audit. The release's names and noise come from its own secret.
    force : bool
        Start the project afresh, unless some of its files have gone to labellers.

    Returns
    -------
    ReleaseResult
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
    person = person or (person_column(labels, names_of(keep)) if hide else "person")
    task = Task.of(keep, hide or str(person), person, categorical)
    chosen = choose_method(
        method,
        task,
        size=size,
        colour=colour,
        rank=rank,
        noise=noise,
        levels=levels,
        sigma=sigma,
        blocks=blocks,
        box=box,
        blend=blend,
    )
    request = ReleaseRequest(
        images,
        labels,
        task,
        chosen,
        chosen.presentation(background, window),
        FaceSearch(find_faces, finder, faces),
        AuditSettings(recogniser, tolerance, originals, seed, networks),
        Output(out, force, jobs),
        sample,
    )
    with cluster(scheduler):
        return release(request)


@shares(ATTRIBUTES, FACES, AUDIT)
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
) -> ReleaseResult:
    """Pass more images or videos through a saved filter. An interrupted run resumes.

    With `labels`, the files are audited together with all that the filter's project has released.
    Without, only a passed filter that hides no identity releases anything: more stills.

    Parameters
    ----------
    filter : file
        A `filter.limen` file.
    images : path
        A folder, or one image or video.
    out : folder
        The filter's own project, which then grows, or another folder.
    labels : table, optional
        A table with `image` and the labels that the filter hides, for an audit of these files.
    person : column, optional
        Its column that says who is shown, if not named as when the filter was made.

    Returns
    -------
    ReleaseResult
        `images` is the folder of filtered files. `withheld_because` is None if they may be shared.
        `audit` holds the findings, if there were `labels`.
    """
    search = FaceSearch(find_faces, finder, faces)
    output, settings = Output(out, force, jobs), AuditSettings(recogniser, originals=originals)
    with cluster(scheduler):
        return release(
            request_to_apply(
                filter, images, labels, person, search, background, window, settings, output
            )
        )


@shares(ATTRIBUTES, FACES, AUDIT)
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
    images : folder
        The folder of originals.
    filtered : folder
        The folder to judge. If a file in it changes meanwhile, there is no verdict.
    labels : table
        A table with `image`, which names an original, and a column for each label.
    out : folder
        The folder for `report.html` and `report.json`.
    key : table, optional
        A table of `image` and `released`. By default files pair by name, whatever the extension.

    Returns
    -------
    AuditResult
        `audit` holds the verdict and figures, `sentences` and `advice` the same in words, and
        `report` the page's path.
    """
    note_audit(filtered, out)
    return audit_outside(
        images,
        filtered,
        key,
        labels,
        Task.of(keep, hide, person or person_column(labels, names_of(keep)), categorical),
        FaceSearch(find_faces, finder, faces),
        AuditSettings(recogniser, tolerance, originals, seed),
        Output(out, force, jobs),
    )
