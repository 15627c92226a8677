"""`limen score`: detections against ground truth, by FDDB's rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from limen.detect import RocCurve, pair_with_truth, photo_folder, read_curves, write_scores
from limen.io import PathLike, sha256_file, staged_folder
from limen.options import TRUE_FACES, shares


@dataclass(frozen=True)
class ScoreResult:
    """What `score` measured.

    Parameters
    ----------
    out : Path
        The folder with the curves and the report.
    curve : RocCurve
        The `thresholds`, `false_positives`, and `discrete` and `continuous` rates, each of shape
        (n_thresholds,). `curve.at(n)` gives both rates at n false positives.
    summary : dict
        The content of `report.json`.
    """

    out: Path
    curve: RocCurve
    summary: dict[str, Any]


@shares(TRUE_FACES)
def score(
    detections: PathLike,
    *,
    out: PathLike,
    fddb: PathLike | None = None,
    truth: PathLike | None = None,
    fold: Sequence[int] = (),
    images: PathLike | None = None,
    published: Sequence[PathLike] = (),
    force: bool = False,
) -> ScoreResult:
    r"""Score a file of detections, and write the curves and a report.

    With `fddb`, overlaps are the official evaluator's pixel counts. With `truth` they are exact
    areas, and average precision is added.

    Parameters
    ----------
    out : folder
        The folder to write.
    published : sequence of path
        Other detectors' curve files to overlay, or folders of them.

    Returns
    -------
    ScoreResult
        The curves and the summary.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("true.csv").write_text("image,x,y,w,h\na,0,0,40,40\nb,0,0,40,40\n")
    >>> _ = Path("seen.csv").write_text("image,x,y,w,h,score\na,2,2,40,40,0.9\n")
    >>> score("seen.csv", truth="true.csv", out="scores").summary["overall"]["discrete"]
    0.5
    """
    inputs = [path for path in (detections, truth, images, *published) if path is not None]
    with staged_folder(out, force=force, inputs=inputs, replaces=["folds"]) as stage:
        paired = pair_with_truth(detections, truth, fddb, fold)
        others = read_curves([Path(path) for path in published])
        folder, digest = photo_folder(images, fddb), sha256_file(detections)
        curve, summary = write_scores(paired, folder, others, stage, fddb=bool(fddb), sha256=digest)
    return ScoreResult(Path(out), curve, summary)
