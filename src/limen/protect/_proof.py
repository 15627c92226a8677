"""`proof new`: the paper's studies with people, made from a `protect` output."""

import math
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from limen.audit import (
    CONSENT,
    IDENTITY_TOLERANCE,
    LINE_UP,
    Plan,
    draw_line_ups,
    draw_pairs,
    need_sentence,
    number_people,
    questions_needed,
    targets_of,
)
from limen.errors import InputError
from limen.filters import Label, load_filter
from limen.io import PathLike, is_video, staged_folder
from limen.options import ATTRIBUTES, FACES, shares
from limen.protect._clear_copies import Copy, write_copies
from limen.protect._labelled import Labelled, Task, read_labelled
from limen.protect._owning import owning_its_project
from limen.protect._project import SHOWN, Project, write_rows
from limen.protect._proof_pictures import filtered_stand_ins, label_files, released_files
from limen.protect._records import Event, write_record
from limen.protect._report_file import read_report
from limen.protect._sources import FaceSearch, Sources
from limen.study import new_study_from_table

PROOF_FILE = "proof.json"
# As in the paper: 50 pairs, and 20 controls.
_KEPT_PAIRS, _CONTROLS = 50, 20
_FEWEST_PAIRS, _CONTROLS_A_SESSION, _LONGEST_SESSION = 8, 10, 60


@dataclass(frozen=True)
class Proof:
    """The content of `proof.json`. `omitted` says which studies could not be made."""

    id: str
    stand_ins: bool
    studies: tuple[Plan, ...]
    omitted: tuple[str, ...]
    covers_hidden: bool


@dataclass(frozen=True)
class NewProof:
    """`studies` are the folders to serve. `sentences` say what each needs, and what to beware."""

    studies: tuple[Path, ...]
    judgments: int
    sentences: tuple[str, ...]
    left_out: Mapping[str, str]


@dataclass(frozen=True)
class _Draft:
    """A study to be written. `rows` has the study's columns, and the `picture` to show in each."""

    plan: Plan
    rows: pd.DataFrame
    settings: dict[str, Any] = field(default_factory=dict)


@owning_its_project
@shares(ATTRIBUTES, FACES)
def new_proof(
    release: PathLike,
    images: PathLike,
    *,
    labels: PathLike,
    out: PathLike,
    person: str | None = None,
    categorical: str | Sequence[str] = (),
    stand_ins: bool = False,
    faces: PathLike | None = None,
    background: str = "none",
    questions: int | None = None,
    judgments: int = 10,
    tolerance: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    force: bool = False,
) -> NewProof:
    """Make studies in which people try to read the kept labels and to recover the hidden ones.

    There are pairs for each label and a line-up for identity, all with clear controls. So the
    studies show clear faces: use them only with consent.

    Parameters
    ----------
    release : folder
        The output of `protect`.
    images : folder
        The release's originals or, with `stand_ins`, pictures of other people.
    labels : table
        A table of those images, with the kept and hidden labels.
    out : folder
        The folder to write, with a study in each subfolder.
    person : column, optional
        The column that says who is shown, if identity is not among the hidden labels.
    stand_ins : bool
        Whether `images` show people who agreed to stand in, and must first go through the filter.
    background : {"none", "removed", "kept"}
        How the stand-ins are shown. Give what the release had.
    questions : int, optional
        For each study. By default as many as would settle it, if there are the pictures.
    judgments : int
        Answers wanted for each question; at least 3.
    tolerance : float, optional
        How far above chance people may score; by default the audit's own.
    force : bool
        Write into a folder that is not empty. An earlier proof is never replaced.

    Returns
    -------
    NewProof
        `studies` are the folders to serve, and `sentences` say what each needs.
    """
    if judgments < 3 or (questions is not None and questions < _FEWEST_PAIRS):
        raise InputError(f"A proof needs at least 3 --judgments and {_FEWEST_PAIRS} --questions.")
    if tolerance is not None and not 0 < tolerance < 0.5:
        raise InputError(f"--tolerance must be between 0 and 0.5, not {tolerance}.")
    opened = Project.open(release)
    if not (opened.folder / "filter.limen").exists():
        raise InputError(f"{opened.folder}: no filter.limen here. Give the output of protect.")
    saved, report = load_filter(opened.folder / "filter.limen"), read_report(opened.folder)
    identity = next((name for name, f in report["hide"].items() if f["metric"] != "auc"), None)
    sources, names = FaceSearch(False, saved.finder, faces if saved.finder else None).open(images)
    task = Task.of(saved.keep, saved.hide, identity or person, categorical)
    labelled = read_labelled(labels, names, task)
    allowed = {name: tolerance or found["tolerance"] for name, found in report["hide"].items()}
    designer = _Designer(questions, judgments, allowed, identity, tolerance or IDENTITY_TOLERANCE)
    if force and (Path(out) / PROOF_FILE).exists():
        raise InputError(f"{out}: holds a proof, and perhaps its answers. Delete it, if you must.")

    with staged_folder(out, force=force, inputs=[images, labels, opened.files]) as stage:
        sources = sources.staged(stage)
        delivery = released_files(opened)
        if stand_ins:
            scratch = stage / ".stand-ins"
            delivery = filtered_stand_ins(
                opened, saved, sources, labelled, background, scratch, jobs
            )
        shown = label_files(delivery, labelled, seed)
        if shown.places.empty:
            raise InputError(
                f"{labels}: no filtered file has a row here. If these are other people than those "
                "released, add --stand-ins. A clip needs one row that covers it."
            )
        drafts = list(designer.drafts(shown))
        if not drafts:
            raise InputError(f"{labels}: too few pictures for any study. {designer.omitted[0]}")
        if not stand_ins:
            rows = pd.concat([draft.rows for draft in drafts])
            opened.hash_files(shown.places["released"][rows["picture"].unique()].unique(), report)
        proof = Proof(
            secrets.token_hex(4),
            stand_ins,
            tuple(draft.plan for draft in drafts),
            tuple(designer.omitted),
            designer.covers_hidden,
        )
        framing = replace(sources, finder=sources.finder if "face" in delivery.key else None)
        needs = _write_studies(stage, proof, drafts, shown.places, delivery.folder, framing, jobs)
        write_record(stage / PROOF_FILE, proof)
    made = str(Path(out).resolve())
    if not stand_ins:
        listed = [_stimuli(proof, draft, shown, Path(made)) for draft in drafts]
        write_rows(opened.folder, SHOWN, pd.concat([opened.table(SHOWN), *listed]))
    opened.record(Event("stand-in proof" if stand_ins else "proof", folder=made, proof=proof.id))
    return NewProof(
        tuple(Path(out) / plan.name for plan in proof.studies),
        sum(plan.questions * plan.judgments for plan in proof.studies),
        (*needs, *(f"No study: {gap}" for gap in proof.omitted), CONSENT),
        delivery.left_out,
    )


@dataclass
class _Designer:
    """Drafts the studies, and notes those that the pictures do not allow."""

    questions: int | None
    judgments: int
    tolerances: Mapping[str, float]
    identity: str | None
    spare_tolerance: float
    omitted: list[str] = field(default_factory=list)
    covers_hidden: bool = True
    _names: set[str] = field(default_factory=set)

    def drafts(self, shown: Labelled) -> Iterator[_Draft]:
        files = shown.places["image"]
        kept = [Label.of(column) for _, column in shown.keep.items()]
        codes = [np.nan_to_num(k.binned(3).values, nan=-1) for k in kept if k.known.any()]
        pictures = pd.DataFrame(
            {
                "image": files,
                "file": shown.places["released"],
                "person": number_people(shown.person, pd.factorize(files)[0]),
                "alike": np.unique(codes, axis=1, return_inverse=True)[1].ravel() if codes else 0,
            }
        )
        for label in kept:
            yield from self._pairs("keep", label, pictures.assign(alike=0))
        for name, column in shown.hide.items():
            if name != self.identity:
                yield from self._pairs("hide", Label.of(column), pictures)
        yield from self._line_up(pictures)

    def _count(self, alternatives: int, tolerance: float) -> int:
        needed = questions_needed(alternatives, tolerance)
        return self.questions or max(_CONTROLS, needed or _KEPT_PAIRS)

    def _omit(self, role: str, gap: str) -> None:
        self.omitted.append(gap)
        self.covers_hidden &= role != "hide"

    def _name(self, *words: str) -> str:
        name = "-".join(re.findall(r"[^\W_]+", " ".join(words).casefold()))[:60]
        while name in self._names:
            name += "-2"
        self._names.add(name)
        return name

    def _pairs(
        self, role: Literal["keep", "hide"], label: Label, pictures: pd.DataFrame
    ) -> Iterator[_Draft]:
        if len(np.unique(label.values[label.known])) < 2:
            self._omit(role, f"People on '{label.name}': the pictures do not differ in it.")
            return
        targets, classes = targets_of(label)
        tolerance = self.tolerances.get(label.name, 0.0)
        count = self._count(2, tolerance) if role == "hide" else self.questions or _KEPT_PAIRS
        asked = range(len(classes)) if label.classes else [len(classes) // 2]
        for index in asked:
            pool = pictures.assign(has=targets[:, index] > 0)[label.known]
            pool = pool.drop_duplicates("file")  # One of the faces in a shared file speaks for it.
            main = draw_pairs(pool, count, independent=role == "hide")
            if len(main) < _FEWEST_PAIRS:
                about = f"'{label.name}' ({classes[index]})"
                self._omit(role, f"People on {about}: the pictures make only {len(main)} pairs.")
                continue
            # Controls repeat a question's pictures only where there are no others.
            unused = pool.drop(np.ravel(main))
            controls = [*draw_pairs(unused, _CONTROLS, independent=False), *main][:_CONTROLS]
            rows = pd.DataFrame(
                {"picture": picture, "truth": truth, "role": part, "pair": number}
                for part, pairs in (("main", main), ("catch", controls))
                for number, pair in enumerate(pairs, start=1)
                for picture, truth in zip(pair, ("yes", "no"), strict=True)
            )
            name = self._name(role, label.name, classes[index] if len(asked) > 1 else "")
            sizes = len(main), self.judgments
            plan = Plan(name, role, label.name, classes[index], 2, tolerance, *sizes)
            wanted = {"answers.present": "yes", "question": _question(label, classes[index])}
            yield _Draft(plan, rows, wanted)

    def _line_up(self, pictures: pd.DataFrame) -> Iterator[_Draft]:
        role: Literal["hide", "extra"] = "hide" if self.identity else "extra"
        tolerance = self.tolerances[self.identity] if self.identity else self.spare_tolerance
        count = self._count(LINE_UP, tolerance)
        people = draw_line_ups(pictures, count + _CONTROLS)
        if people.empty:
            self._omit(role, f"People on identity: a line-up needs {LINE_UP} people.")
            return
        people = people.assign(truth=[f"person {n + 1}" for n in range(len(people))])
        parts = {
            "main": people.head(count).rename(columns={"probe": "picture"}),
            "catch": people.tail(_CONTROLS).rename(columns={"probe": "picture"}),
            "gallery": people.rename(columns={"gallery": "picture"}),
        }
        rows = pd.concat(
            [part[["picture", "truth", "group"]].assign(role=r) for r, part in parts.items()],
            ignore_index=True,
        )
        sizes = len(parts["main"]), self.judgments
        same_photo = bool((people["probe"] == people["gallery"]).all())
        label = self.identity or "identity"
        plan = Plan("line-up", role, label, None, LINE_UP, tolerance, *sizes, same_photo)
        yield _Draft(plan, rows, {"answers.alternatives": LINE_UP, "trials.match": ["group"]})


def _question(label: Label, asked: str) -> str:
    if not label.classes:
        return f"Which one is higher in “{label.name}”?"
    if asked.casefold() in ("yes", "y", "true", "1"):
        return f"Which one shows more of “{label.name}”?"
    return f"For “{label.name}”, which one is more likely to be “{asked}”?"


def stimulus_prefix(proof: Proof, plan: Plan) -> str:
    """Return the start of a study's stimulus names, by which its trials are recognised."""
    return f"{proof.id}/{plan.name}/"


def _stimulus_names(proof: Proof, draft: _Draft) -> list[str]:
    prefix = stimulus_prefix(proof, draft.plan)
    return [f"{prefix}{role}-{n + 1}" for n, role in enumerate(draft.rows["role"])]


def _stimuli(proof: Proof, draft: _Draft, shown: Labelled, folder: Path) -> pd.DataFrame:
    """List whose pictures a study shows, so that a withdrawal can reach them."""
    rows = shown.places.loc[draft.rows["picture"], ["image", "released"]].reset_index(drop=True)
    return rows.assign(
        released=rows["released"].where(draft.rows["role"].to_numpy() == "main", ""),
        person=rows["image"].map(shown.people()).fillna(""),
        study=str(folder / draft.plan.name),
        name=_stimulus_names(proof, draft),
    )


def _write_studies(
    stage: Path,
    proof: Proof,
    drafts: Sequence[_Draft],
    places: pd.DataFrame,
    filtered: Path,
    sources: Sources,
    jobs: int | None,
) -> list[str]:
    """Write each study, under names that tell nothing of the originals, and say what it needs."""
    copies: list[Copy] = []

    def file_of(picture: int, role: str) -> Path:
        image, start_s, end_s, released = places.loc[picture]
        if role == "main":
            return Path(filtered / released)
        suffix = ".mp4" if is_video(image) and role == "catch" else ".png"
        copies.append(Copy(image, start_s, end_s, stage / ".clear" / f"{picture}{suffix}"))
        return copies[-1].path

    files = [list(map(file_of, draft.rows["picture"], draft.rows["role"])) for draft in drafts]
    write_copies(sources, copies, jobs)
    needs = []
    for draft, paths in zip(drafts, files, strict=True):
        plan, names = draft.plan, _stimulus_names(proof, draft)
        each = math.ceil(plan.questions / math.ceil(plan.questions / _LONGEST_SESSION))
        controls = (draft.rows["role"] == "catch").sum() // (1 if plan.asked is None else 2)
        session = {
            "trials.per_block": each,
            "trials.catch": min(_CONTROLS_A_SESSION, int(controls)),
            "collection.judgments": plan.judgments,
        }
        study = new_study_from_table(
            "line-up" if plan.asked is None else "pairs",
            draft.rows.drop(columns="picture").assign(image=names),
            dict(zip(names, paths, strict=True)),
            out=stage / plan.name,
            settings=draft.settings | session,
            jobs=jobs,
        )
        if study.left_out:
            raise InputError(next(iter(study.left_out.values())))
        participants = math.ceil(plan.questions * plan.judgments / study.main_trials)
        needs.append(need_sentence(plan, participants))
    return needs
