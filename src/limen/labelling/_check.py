"""`label check`: are the labels so far enough to fit a filter?"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from limen.arrays import Pixels
from limen.audit import Score, Subjects, Tally, linear, targets_of, view_of_codes
from limen.errors import InputError
from limen.filters import Label
from limen.io import PathLike, leave_out, staged_folder
from limen.options import ATTRIBUTES, FACES, shares
from limen.parallel import progress
from limen.protect import (
    Bottleneck,
    FaceSearch,
    Labelled,
    Task,
    draw_sample,
    fold_masks,
    read_labelled,
    usual_size,
)
from limen.report import render_page, write_report

_FOLDS = 5
_SIDE = 32
_MOST_ROWS = 2000


@dataclass(frozen=True)
class LabelFinding:
    """How well a filter keeps one label on new people.

    Parameters
    ----------
    labelled : int
        How many labels it has.
    auc : Score
        With all of them, and its interval.
    auc_with_half : float or None
        With half of them.
    more : int
        A rough number of further labels to make, and 0 if there are enough.
    """

    labelled: int
    auc: Score
    auc_with_half: float | None
    more: int


@dataclass(frozen=True)
class LabelCheck:
    """Whether the labels so far are enough to fit a filter.

    Parameters
    ----------
    enough : bool
        Whether they are, for every kept label.
    keep : mapping of str to LabelFinding
        By label. It is empty if the labels are too few even to try.
    sentences : tuple of str
        The findings in words.
    report : Path
        The page.
    left_out : mapping of str to str
        The files that could not be used, each with the cause.
    """

    enough: bool
    keep: Mapping[str, LabelFinding]
    sentences: tuple[str, ...]
    report: Path
    left_out: Mapping[str, str]


@shares(ATTRIBUTES, FACES)
def check_labels(
    images: PathLike,
    *,
    labels: PathLike,
    keep: str | Sequence[str],
    hide: str | Sequence[str],
    out: PathLike,
    person: str | None = None,
    categorical: str | Sequence[str] = (),
    find_faces: bool = False,
    finder: str | None = None,
    faces: PathLike | None = None,
    min_auc: float = 0.7,
    seed: int = 0,
    jobs: int | None = None,
    force: bool = False,
) -> LabelCheck:
    """Fit the default filter on some people, and read the kept labels from its output on others.

    The labels are enough if the whole 95% interval of each AUC lies above `min_auc`.

    Parameters
    ----------
    images : folder
        A folder of photos and videos.
    labels : table
        A table with `image`, and the labels so far.
    out : folder
        The folder to write.
    person : column, optional
        The column that says who is shown.
    min_auc : float
        What a filter must surely reach.

    Returns
    -------
    LabelCheck
    """
    task = Task.of(keep, hide, person, categorical)
    if not task.keep or not 0.5 <= min_auc < 1:
        raise InputError("The check needs a label to --keep, and a --min-auc from 0.5 to below 1.")
    sources, names = FaceSearch(find_faces, finder, faces).open(images)
    labelled = read_labelled(labels, names, task)
    leave_out({*names} - {*labelled.places["image"]}, f"no label in {labels}")
    findings: dict[str, LabelFinding] = {}
    with staged_folder(out, force=force, inputs=[images, labels]) as stage:
        if (Path(out) / "key.csv").exists():
            raise InputError(f"{out}: holds a release's own report. Choose another --out.")
        sources = sources.staged(stage)
        labelled = _labelled_first(labelled, seed)
        size = usual_size(sources, list(labelled.places["image"]), _SIDE)
        sample, clear, left_out = draw_sample(labelled, sources, size, "grey", seed, jobs)
        try:
            subjects = sample.subjects(seed)
        except InputError as error:
            said = [f"Not enough to fit and audit a filter. {error}"]
        else:
            whole, half = _scores(clear, subjects, 1.0), dict[str, Score]()
            with suppress(InputError):  # Half of a rare class can be none of it.
                half = _scores(clear, subjects, 0.5)
            for label in subjects.keep:
                count = len(sample.places[label.known].drop_duplicates(["image", "start_s"]))
                score, earlier = whole[label.name], half[label.name].value if half else None
                more = _more(count, score, min_auc)
                findings[label.name] = LabelFinding(count, score, earlier, more)
            said = [_sentence(name, finding, min_auc) for name, finding in findings.items()]
        enough = bool(findings) and not any(finding.more for finding in findings.values())
        data = {"enough": enough, "min_auc": min_auc, "keep": findings, "summary": said}
        page = render_page("limen.labelling", "sample_check.html", **data)
        write_report(stage, page, {"format_version": 1, **data})
    return LabelCheck(enough, findings, tuple(said), Path(out) / "report.html", left_out)


def _labelled_first(labelled: Labelled, seed: int) -> Labelled:
    """Keep the work small, at the cost of rows that have no kept label."""
    has_label = np.any([Label.of(column).known for _, column in labelled.keep.items()], axis=0)
    rows = np.random.default_rng(seed).permutation(len(has_label))
    return labelled.take(np.sort(rows[np.argsort(~has_label[rows], kind="stable")][:_MOST_ROWS]))


def _scores(images: Pixels, subjects: Subjects, share: float) -> dict[str, Score]:
    """Cross-validate the filter's output, fitted with the kept labels of a share of people."""
    targets = {label.name: targets_of(label)[0] for label in subjects.keep}
    method = Bottleneck(rank=sum(questions.shape[1] for questions in targets.values()))
    tallies, rng = {name: Tally() for name in targets}, np.random.default_rng(subjects.seed)
    has_label = np.any([label.known for label in subjects.keep], axis=0)
    for unseen in progress(fold_masks(subjects, _FOLDS), "Fitting filters"):
        people = rng.permutation(np.unique(subjects.people[has_label & ~unseen]))
        used = np.isin(subjects.people, people[: math.ceil(share * len(people))])
        kept = [replace(k, values=np.where(used, k.values, np.nan)) for k in subjects.keep]
        core = method.fit_reader(images[~unseen], replace(subjects, keep=kept).subset(~unseen))
        codes = view_of_codes(core.transform(images), unseen).own["pixels"]
        for label in subjects.keep:
            train, test, asked = used & label.known, unseen & label.known, targets[label.name]
            if test.any():
                scores = linear(codes[train], asked[train], codes[test])
                weights = subjects.weights[:, subjects.people[test]]
                tallies[label.name].add(asked[test], scores, weights)
    return {name: tally.score() for name, tally in tallies.items()}


def _more(count: int, score: Score, min_auc: float) -> int:
    """Suggest the next round: an interval narrows with the square root of the count."""
    low = score.interval[0]
    if low > min_auc:
        return 0
    growth = ((score.value - low) / (score.value - min_auc)) ** 2 if score.value > min_auc else 2
    return 10 * math.ceil(count * (min(max(growth, 1.25), 2) - 1) / 10)


def _sentence(name: str, finding: LabelFinding, min_auc: float) -> str:
    low, high = finding.auc.interval
    found = (
        f"with {finding.labelled:,} labels, a filter keeps it at AUC {finding.auc.value:.2f} "
        f"({low:.2f} to {high:.2f}) on new people"
    )
    if finding.auc_with_half is not None:
        found += f", and with half of them at {finding.auc_with_half:.2f}"
    if not finding.more:
        return f"Enough for '{name}': {found}."
    advice = f"Label about {finding.more:,} more."
    if low <= 0.5:
        advice += (
            " So far it cannot be told from chance, so check too that the labels are right and "
            "the images aligned (for photos of faces, use --find-faces)."
        )
    return f"Not enough for '{name}': {found}. The interval must clear {min_auc:.2f}. {advice}"
