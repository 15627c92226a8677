"""Telling the user what a fitted filter does, and what to try when it fails."""

import numpy as np

from limen import filters
from limen.arrays import Floats, Pixels
from limen.audit import FEWEST_TO_PASS, Audit, HiddenFinding, Subjects, smallest_blend
from limen.filters import ImageTransformer
from limen.io import to_pixels
from limen.protect._filters import Filter

_SHARING_ADVICE = {
    "likeness": "Make each file from all of its people alike, and from no one member's picture.",
    "unread": "Check that the originals are still in place, and that the files show a face.",
}


def filter_pictures(transformer: ImageTransformer) -> list[tuple[str, Pixels]]:
    """Draw what the filter reads, and what each of its numbers adds to the picture."""
    shape = transformer.image_shape_
    if isinstance(transformer, filters.Leace):
        return [("An erased direction", _signed(d.reshape(shape))) for d in transformer.erased_[:4]]
    if not isinstance(transformer, filters.RidgeReconstruction):
        board = (np.indices(shape[:2]) * 5 // np.reshape(shape[:2], (2, 1, 1))).sum(axis=0) % 2
        pattern = np.broadcast_to(255 * board.reshape(*shape[:2], *[1] * len(shape[2:])), shape)
        filtered = to_pixels(transformer.transform(pattern[None].astype(float))[0])
        return [("A test pattern", pattern.astype(np.uint8)), ("The same, filtered", filtered)]
    core = transformer.filter_
    if isinstance(core, filters.MaskFilter):
        return [("The mask: brighter passes more", _bright(np.abs(core.theta_)))]
    if isinstance(core, filters.ConvolutionFilter):
        return [("The kernel", np.kron(_signed(core.theta_), np.ones((20, 20), dtype=np.uint8)))]
    if isinstance(core, filters.BottleneckFilter):
        pictures = [("Where it looks", _bright(core.relevance_.mean(axis=2)))]
    else:
        pictures = [("What number 1 reads", _signed(core.theta_[0].reshape(shape)))]
    return pictures + [
        (f"What number {index} draws", _signed(row.reshape(shape)))
        for index, row in enumerate(transformer.coef_[:7], start=1)
    ]


def _bright(values: Floats) -> Pixels:
    return to_pixels(255 * values / (values.max() + 1e-300))


def _signed(values: Floats) -> Pixels:
    return to_pixels(127.5 + 127.5 * values / (np.abs(values).max() + 1e-30))


def advice(audit: Audit, method: Filter | None, *, found_faces: bool) -> list[str]:
    """Suggest next steps that fit the run. `method` is None for another tool's output."""
    steps, leaks = [], False
    for name, finding in audit.hide.items():
        among = f" in {finding.among}" if finding.among else ""
        shows = finding.filtered >= finding.line
        if finding.cause == "grouping":
            steps.append(
                "Name the people: give each one subfolder, or check and fill in a copy of "
                "people.csv, and run again with --labels and that copy."
            )
        elif finding.cause == "kept labels":
            steps.append(f"Keep fewer or coarser labels: those that you keep reveal '{name}'.")
        elif finding.sharing and finding.verdict != "pass":
            steps.append(_SHARING_ADVICE.get(finding.cause) or _larger_blend(finding))
        elif finding.cause == "too few labels":
            steps.append(
                f"Give the kept labels for about {finding.more_labels:,} images in all (see limen "
                f"label sample), and run this again. Their link with '{name}' raises the limit."
            )
        elif finding.cause.endswith("control"):
            steps.append(f"Check that '{name}' is right for each image, and label more images.")
        elif finding.verdict == "leak" or (shows and finding.cause == "interval"):
            leaks = True
        elif finding.verdict == "inconclusive":
            each = "" if finding.metric == "auc" else ", with two or more images of each"
            leave = f" Or leave out the {finding.among}." if among else ""
            steps.append(f"Label '{name}' for more people{among}{each}.{leave}")
            leaks |= shows and finding.n_people >= FEWEST_TO_PASS
    if leaks:
        steps += (method or Filter()).stricter(has_keep=bool(audit.keep))
        steps.append("If a larger leak is acceptable, raise --tolerance. The report will print it.")
    elif method is not None and any(f.cause == "too few people" for f in audit.hide.values()):
        steps.append(
            "To have the withheld files labelled all the same, give limen label study an "
            "--override REASON, which is recorded."
        )
    align = "" if found_faces else " (for whole photos of faces, use --find-faces)"
    for name, kept in audit.keep.items():
        if kept.outcome == "inconclusive":
            steps.append(f"Label '{name}' for more images, to learn whether it is kept.")
        elif kept.outcome == "lost" and kept.clear < 0.7:
            steps.append(
                f"'{name}' is hard to read even in the clear images. Check its labels, and that "
                f"the images are aligned{align}."
            )
        elif kept.outcome == "lost":
            steps.append(f"The filter removes '{name}'. Make a separate release for that label.")
    return steps


def _larger_blend(finding: HiddenFinding) -> str:
    """Say how many people a file needs for every batch to pass by counting."""
    batches = finding.sharing.batches if finding.sharing else []
    needed = [smallest_blend(b.n_people, finding.tolerance) for b in batches if not b.counted]
    if None in needed:
        return "Record more people: no file of three or fewer can pass."
    if not needed:
        return "The batches can be told apart. Release more people together, in a new project."
    return f"With {max(filter(None, needed))} people in each file (--blend), they pass by counting."


def redraw_cautions(method: Filter, subjects: Subjects) -> list[str]:
    """Warn of a release from which labellers can learn nothing new."""
    if not method.only_redraws(subjects):
        return []
    names = " and ".join(f"'{label.name}'" for label in subjects.keep)
    return [
        f"These pictures only redraw the filter's own guess of {names}. Labellers can add "
        "nothing: where the guess is wrong, so is the picture."
    ]


def same_photo_cautions(audit: Audit) -> list[str]:
    """Warn of the one way to name people that the verdict leaves aside."""
    for finding in audit.hide.values():
        if (detail := finding.identity) is None:
            continue
        if not detail.same_photo_knows_filter:
            return [
                "Someone who holds an original and can run the filter will match that very photo "
                "every time, unless the filter adds noise."
            ]
        if detail.same_photo.value > finding.line:
            return [
                f"Someone who holds an original and the filter matches that very photo "
                f"{detail.same_photo.value:.0%} of the time. If the originals may be held by "
                "others, the filter must stay private. More noise or fewer levels also help."
            ]
    return []
