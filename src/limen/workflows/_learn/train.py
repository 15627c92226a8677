"""`limen train`."""

from dataclasses import dataclass, field
from pathlib import Path

from limen.classify import CostOptions, Extractor, Recipe, read_training_set, save_model, votes_file
from limen.io import PathLike, staged_file
from limen.options import COSTS, FACES, FEATURES, TRAINING, shares
from limen.parallel import cluster


@dataclass(frozen=True)
class TrainResult:
    """What was trained.

    Attributes
    ----------
    model : Path
        The file that was written.
    method : str
        The method's name.
    classes : list of str
        The classes, sorted.
    images, annotated : int
        How many images it was trained on, and how many of those had a cost or votes.
    cost, votes : str or None
        Where the costs or the votes came from.
    setting : dict
        The setting that was tuned or given, by name.
    validation_accuracy : float or None
        That of the best setting in tuning, so a little optimistic. None if there was no tuning.
    support_vectors, objective : number or None
        None except for SVMs.
    left_out : dict
        The cause for each image that was not used.
    notes : list of str
        What was assumed or set aside in reading the votes.
    finder : str or None
        What found the faces, if they were looked for.
    window_s : float or None
        For a model of clips, their usual length, which is that of `predict`'s windows.
    """

    model: Path
    method: str
    classes: list[str]
    images: int
    annotated: int
    cost: str | None
    setting: dict[str, float]
    validation_accuracy: float | None
    support_vectors: int | None
    objective: float | None
    left_out: dict[str, str]
    votes: str | None = None
    notes: list[str] = field(default_factory=list)
    finder: str | None = None
    window_s: float | None = None


@shares(TRAINING, COSTS, FACES, FEATURES)
def train(
    images: PathLike,
    *,
    out: PathLike,
    labels: PathLike | None = None,
    target: str = "label",
    votes: PathLike | None = None,
    annotations: PathLike | None = None,
    cost: str = "cost",
    costly: str = "easy",
    cost_scale: float | None = None,
    weights: PathLike | None = None,
    group: str | None = None,
    method: str | None = None,
    kernel: str = "linear",
    c: float | None = None,
    features: PathLike = "sift",
    size: int | None = None,
    filter: PathLike | None = None,
    find_faces: bool | None = None,
    finder: str | None = None,
    standardise: bool = False,
    cache: PathLike | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> TrainResult:
    """Train a classifier on photos, videos or a file of features, and save it.

    Parameters
    ----------
    out : file
        The model file to write.
    weights : file, optional
        A svmlight file's weights, for the squared loss.
    method : name, optional
        "human", "squared", "margin", "hinge", "logistic", "boosting", "forest" or "network". By
        default "human"; with `votes`, "logistic"; with `weights`, "squared".
    c : float, optional
        Use this C, in place of tuning.
    find_faces : bool, optional
        Find and align the face in each photo or frame. By default, only if `filter` was fitted so.

    Returns
    -------
    TrainResult

    Examples
    --------
    >>> from limen import workflows
    >>> folder = workflows.annotate("demo/patches/trials.csv", out="measured").out
    >>> result = workflows.train(
    ...     "demo/patches/images", votes=folder, features="hog", out="voted.limen", jobs=1
    ... )
    >>> result.method, len(result.classes)
    ('logistic', 2)
    """
    votes = votes_file(votes)
    method = method or ("logistic" if votes else "squared" if weights else "human")
    recipe = Recipe(method, kernel, c, weights, standardise, votes is not None)
    extractor = Extractor.choose(features, size, filter, cache, find_faces, finder)
    given = (images, labels, votes, annotations, weights, filter, features)
    with (
        staged_file(out, force=force, inputs=[path for path in given if path]) as stage,
        cluster(scheduler),
    ):
        data = read_training_set(
            images,
            extractor,
            CostOptions(annotations, cost, costly, cost_scale),
            labels=labels,
            target=target,
            group=group,
            weights=weights,
            votes=votes,
            kernel=kernel,
            seed=seed,
            jobs=jobs,
        )
        model = recipe.train(data, seed, jobs)
        save_model(stage, model)
    return TrainResult(
        Path(out),
        classes=model.classes,
        left_out=data.left_out,
        notes=data.notes,
        finder=model.pictures.finder,
        window_s=data.window_s,
        **model.training,
    )
