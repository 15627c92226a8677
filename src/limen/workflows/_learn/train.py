"""`limen train`."""

from dataclasses import dataclass, field
from pathlib import Path

from limen.classify import (
    CostOptions,
    FeatureOptions,
    TargetOptions,
    TrainingOptions,
    read_training_set,
    save_model,
    votes_file,
)
from limen.io import PathLike, staged_file
from limen.learn import Confusion
from limen.options import COSTS, FACES, FEATURES, TRAINING, shares
from limen.parallel import cluster
from limen.report import notebook_html
from limen.workflows._memory import Images, Table, hold_about, hold_images, output


@dataclass(frozen=True, kw_only=True)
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
        That of the best setting in tuning, so a little optimistic. None with under three groups.
    support_vectors, objective : number or None
        None except for SVMs.
    left_out : dict
        The cause for each image that was not used.
    notes : list of str
        What was assumed, chosen or set aside.
    finder : str or None
        What found the faces, if they were looked for.
    window_s : float or None
        For a model of clips, their usual length, which is that of `predict`'s windows.
    confusion : Confusion or None
        The answers in tuning, with each class's recall and the balanced accuracy.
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
    votes: str | None
    notes: list[str]
    finder: str | None
    window_s: float | None
    confusion: Confusion | None = field(repr=False)

    @property
    def sentences(self) -> list[str]:
        """What was trained, and how well it did, in words."""
        human = f"{self.annotated:,} with costs from {self.cost}" if self.cost else "no costs"
        if self.votes:
            human = f"{self.annotated:,} with votes from {self.votes}"
        rows = f"clips of about {self.window_s:g} s" if self.window_s else "images"
        said = [f"Trained '{self.method}' on {self.images:,} {rows} ({human})."]
        if self.finder:
            said.append(
                f"Faces were found by the {self.finder} finder, which predict will use too."
            )
        facts = [f"{name} = {value:g}" for name, value in self.setting.items()]
        if self.validation_accuracy is not None:
            facts.append(f"accuracy {self.validation_accuracy:.1%} in tuning")
        if self.support_vectors is not None:
            facts.append(f"{self.support_vectors:,} support vectors")
        said.append(f"{'; '.join(facts)}.")
        return said + (self.confusion.sentences if self.confusion else [])

    def _repr_html_(self) -> str:
        table = self.confusion.counts.reset_index(allow_duplicates=True) if self.confusion else None
        return notebook_html([*self.sentences, *self.notes], table)


@shares(TRAINING, COSTS, FACES, FEATURES)
def train(
    images: Images,
    *,
    out: PathLike | None = None,
    labels: Table | None = None,
    target: str = "label",
    votes: Table | None = None,
    annotations: Table | None = None,
    cost: str = "cost",
    costly: str = "easy",
    cost_scale: float | None = None,
    weights: PathLike | None = None,
    group: str | None = None,
    method: str | None = None,
    kernel: str = "linear",
    c: float | None = None,
    features: PathLike | None = None,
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
    out : file, optional
        The model file to write. By default a temporary one, which lasts until Python ends.
    weights : file, optional
        A svmlight file's weights, for the squared loss.
    method : name, optional
        "human", "squared", "margin", "hinge", "logistic", "boosting", "forest" or "network". By
        default logistic with votes, and else the best of squared, logistic and margin in tuning.
    c : float, optional
        Use this C, and try no other.
    find_faces : bool, optional
        Find and align the face in each photo or frame. By default, only if `filter` was fitted so.

    Returns
    -------
    TrainResult

    Examples
    --------
    >>> from limen import workflows
    >>> votes = workflows.annotate("demo/patches/trials.csv").tables["labels"]
    >>> result = workflows.train("demo/patches/images", votes=votes, features="hog", jobs=1)
    >>> result.method, len(result.classes)
    ('logistic', 2)
    """
    images = hold_images(images)
    labels = hold_about(images, labels, "labels", target)
    votes = votes_file(hold_about(images, votes, "votes"))
    annotations = hold_about(images, annotations, "annotations", cost)
    costs = CostOptions(annotations, cost, costly, cost_scale)
    targets = TargetOptions(labels=labels, costs=costs, target=target, group=group, votes=votes)
    options = TrainingOptions(
        method=method,
        kernel=kernel,
        c=c,
        weights=weights,
        standardise=standardise,
        has_votes=votes is not None,
    )
    described = FeatureOptions(features, size, filter, cache, find_faces, finder)
    given = (images, labels, votes, annotations, weights, filter, features)
    file = output(out, "model.limen")
    with (
        staged_file(file, force=force, inputs=[path for path in given if path]) as stage,
        cluster(scheduler),
    ):
        data = read_training_set(
            images, described, targets, weights=weights, kernel=kernel, seed=seed, jobs=jobs
        )
        model, confusion = options.train(data, seed, jobs)
        save_model(stage, model)
    return TrainResult(
        model=file,
        classes=model.classes,
        left_out=data.left_out,
        notes=data.notes,
        finder=model.pictures.finder,
        window_s=data.window_s,
        confusion=confusion,
        **model.training,
    )
