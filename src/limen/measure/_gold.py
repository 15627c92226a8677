"""Checking outside labels against gold answers, which were given in-house from the originals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from limen.arrays import Floats
from limen.measure._questions import ballots, decide
from limen.stats import wilson_interval
from limen.trials import Question

# By custom, agreement is substantial above the first, and weak below the second.
GOOD_KAPPA, POOR_KAPPA = 0.6, 0.4
# An interval wider than this says too little to call the agreement moderate.
_WIDEST = 0.3
_FEWEST_PAIRED_FILES = 10
_VERDICTS = {
    "good": "That is good enough to go on.",
    "poor": "That is too poor to pay for: the release may not show it, or the question is unclear.",
    "unsure": "Those are too few to tell: more gold answers would narrow the interval.",
    "fair": "That is moderate: expect noisy labels, and look at the question's wording.",
    "shared": (
        "Each file stands for several faces, so some of the misses are not the labellers'. To say "
        "how many takes ten files with two labelled faces each."
    ),
    "no variety": "The gold answers are all alike, which proves nothing. Add others.",
}


@dataclass(frozen=True)
class Gold:
    """Gold answers by question and image, and sentences on how they were chosen.

    Where files stand for several faces, `faces` has the answers of all that were labelled, and
    `answers` the commonest of them, unless that is a tie.
    """

    answers: dict[str, dict[str, str]]
    notes: list[str]
    faces: dict[str, dict[str, list[str]]] = field(default_factory=dict)


def check_gold(
    answers: pd.DataFrame, questions: Sequence[Question], method: str, gold: Gold | None
) -> dict[str, dict[str, Any]]:
    """Compare each question's labels with `truth`, or else with each face's own gold answer."""
    found, faces = {}, {} if gold is None else gold.faces
    for question in questions:
        own = answers[(answers["question"] == question.name) & (answers["truth"] != "")]
        known = own.drop_duplicates("image")[["image", "truth"]]
        if faces:
            known = _by_face(faces.get(question.name, {}))
        insides = dict(
            ballots(known.assign(question=question.name, response=known["truth"]), question)
        )
        for name, votes in ballots(answers, question):
            if name not in insides or not votes["image"].isin(known["image"]).any():
                continue
            outside = decide(votes, question, method).set_index("image")["label"]
            pairs = insides[name][["image", "truth"]].join(outside, on="image", how="inner")
            single = pairs.merge(votes[["image", "response"]])
            found[name] = _compare(pairs, question, is_shared=bool(faces)) | {
                "one_labeller": (single["response"] == single["truth"]).mean(),
                "judgments": len(single) / len(pairs),
            }
    return found


def _by_face(faces: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    rows = [(image, truth) for image, truths in faces.items() for truth in truths]
    return pd.DataFrame(rows, columns=["image", "truth"], dtype=str)


def _compare(pairs: pd.DataFrame, question: Question, *, is_shared: bool) -> dict[str, Any]:
    """`pairs` has a row for each gold answer: its `image`, its `truth`, and the outside `label`.

    Cohen's κ = (p − c) / (1 − c), where p is the agreement and c what shuffled labels would reach.
    On a scale, a miss earns 1 − |steps apart| / (steps − 1). The interval is Wilson's for p, and
    counts files, since the faces of one file share their label.
    """
    is_scale, inside = question.kind == "scale", pairs["truth"]
    classes = pd.Index(question.choices if is_scale else sorted({*inside, *pairs["label"]}))
    steps, credit = np.arange(len(classes)), np.eye(len(classes))
    if is_scale:
        credit = 1 - np.abs(steps[:, None] - steps) / max(len(steps) - 1, 1)
    table = np.zeros_like(credit)
    np.add.at(table, (classes.get_indexer(inside), classes.get_indexer(pairs["label"])), 1)
    n, files, same = len(pairs), pairs["image"].nunique(), np.trace(table)
    earned, chance = np.sum(table * credit) / n, table.sum(1) @ credit @ table.sum(0) / n**2
    kappa = low = high = ceiling = np.nan
    if inside.nunique() > 1:
        shares = earned, *wilson_interval(earned * files, files)
        kappa, low, high = (max(-1.0, float(share - chance) / (1 - chance)) for share in shares)
        ceiling = _ceiling(pairs, classes, credit) if is_shared else 1.0
    by_class = {
        name: {
            "gold": int(row.sum()),
            "agreed": int(row[place]),
            "taken_for": classes[np.where(steps == place, -1, row).argmax()]
            if row[place] < row.sum()
            else None,
            # On a scale, a neighbouring step is no sign that a class is lost.
            "lost": bool(row.sum() >= 3 and not row[abs(steps - place) <= int(is_scale)].any()),
        }
        for place, (name, row) in enumerate(zip(classes, table, strict=True))
        if row.sum()
    }
    return {
        "images": files,
        "faces": n,
        "agreed": int(same),
        "agreement": same / n,
        "interval": [float(end) for end in wilson_interval(same / n * files, files)],
        "commonest": inside.value_counts(normalize=True).max(),
        "kappa": kappa,
        "kappa_interval": [low, high],
        "shared": is_shared,
        "ceiling": ceiling,
        "classes": by_class,
        "verdict": _verdict(low, high, ceiling),
    }


def _ceiling(pairs: pd.DataFrame, classes: pd.Index, credit: Floats) -> float:
    """Estimate the κ of perfect labellers of shared files, or return NaN if too few tell.

    If a face shows what its file shows with probability a, and else anything, then a perfect label
    has κ = a with one face, and two faces of one file have κ = a² with each other.
    """
    counts = pd.crosstab(pairs["image"].to_numpy(), pairs["truth"].to_numpy())
    counts = counts.reindex(columns=classes, fill_value=0).to_numpy(float)
    shares, counts = counts.sum(axis=0) / counts.sum(), counts[counts.sum(axis=1) > 1]
    if len(counts) < _FEWEST_PAIRED_FILES:
        return np.nan
    sizes = counts.sum(axis=1)
    alike = (((counts @ credit) * counts).sum() - sizes.sum()) / (sizes @ (sizes - 1))
    chance = shares @ credit @ shares
    return float(np.sqrt(max(0.0, (alike - chance) / (1 - chance))))


def _verdict(low: float, high: float, ceiling: float) -> str:
    """Judge κ as a share of what is possible, unless even that much would be poor."""
    if np.isnan(low):
        return "no variety"
    if np.isnan(ceiling):
        return "good" if low >= GOOD_KAPPA else "shared"
    if ceiling >= POOR_KAPPA:
        low, high = low / ceiling, min(1.0, high / ceiling)
    if low >= GOOD_KAPPA or high < POOR_KAPPA:
        return "good" if low >= GOOD_KAPPA else "poor"
    return "fair" if high < GOOD_KAPPA or high - low <= _WIDEST else "unsure"


def advise_on_gold(found: dict[str, dict[str, Any]]) -> list[tuple[str, str]]:
    """Return a (tone, sentence) for each question."""
    advice = []
    for name, each in found.items():
        counted = f"{each['images']:,} gold files"
        if each["shared"]:
            counted = f"{each['faces']:,} faces in {counted}"
        sentence = (
            f"For '{name}', outside labels agree with the inside ones on {each['agreed']:,} of "
            f"{counted} ({each['agreement']:.0%})"
        )
        if each["verdict"] != "no variety":
            low, high = each["kappa_interval"]
            sentence += f", κ = {each['kappa']:z.2f} ({low:z.2f} to {high:z.2f})"
        if each["shared"] and not np.isnan(each["ceiling"]):
            sentence += (
                ". The faces that share a file differ, so perfect labellers would reach about "
                f"{each['ceiling']:.2f}"
            )
        tone = {"good": "good", "poor": "bad"}.get(each["verdict"], "warn")
        advice.append((tone, f"{sentence}. {_VERDICTS[each['verdict']]}"))
        advice += [
            (
                "bad",
                f"For '{name}', none of the {own['gold']:,} gold answers of '{label}' came back. "
                f"Most became '{own['taken_for']}': the release may not show that class.",
            )
            for label, own in each["classes"].items()
            if own["lost"]
        ]
    return advice
