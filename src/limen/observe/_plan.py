"""The trials that models take in `limen observe`: those that people took, or new ones."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import PathLike, find_column, has_column, leave_out, read_images, use_only, use_rows
from limen.report import locate
from limen.trials import (
    CANNOT_TELL,
    TrialFormat,
    Trials,
    as_trials,
    class_trials,
    condition_values,
    count_timeouts_as_wrong,
    forced_choice_trials,
    images_shown,
    join_alternatives,
    majority,
    read_counts,
    read_trials,
    select_trials,
    split_alternatives,
    usual_signal,
)

_DESIGN = ["image", "truth", "alternatives", "paradigm", "picks_image"]
_ANSWERED = ["observer", "response", "correct", "chance", "trial", "phase", "margin", "guessed"]


@dataclass(frozen=True)
class TrialPlan:
    """`trials` has `shared` where people took the trial too. `files` gives each image's file."""

    trials: pd.DataFrame
    files: dict[str, str]
    conditions: list[str]
    people: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    set_aside: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)


def choose_present(classes: list[str], present: str | None) -> str | None:
    """Return the class that observers look for, as stated or as its name shows."""
    if present is None:
        return usual_signal(classes)
    spelt = {name.casefold(): name for name in classes}
    if classes and present.casefold() not in spelt:
        raise InputError(f"--present '{present}' is not among: {', '.join(classes[:20])}.")
    return spelt.get(present.casefold(), present)


def make_plan(
    folder: Path,
    listed: list[str],
    key: pd.DataFrame | None,
    *,
    trials: PathLike | None,
    counts: PathLike | None,
    layout: TrialFormat | None,
    condition: str | None,
    alternatives: int | None,
    present: str | None,
    timeouts_wrong: bool,
    seed: int,
    jobs: int | None,
) -> TrialPlan:
    """Plan from people's `trials` or `counts` if there are any, and else from the answer `key`."""
    sought = choose_present([] if key is None else sorted(key["truth"].unique()), present)
    source = trials or counts
    if key is not None and condition is not None and has_column(key, condition):
        condition = find_column(key, condition)
    if condition in (*_DESIGN, *_ANSWERED):
        raise InputError(f"'{condition}' has a meaning of its own, and cannot be a condition.")
    if source is None:
        if key is None:
            raise InputError(
                "Give the right answers with --labels, or people's with --trials or --counts."
            )
        if condition is not None:
            key = key.assign(level=_values(key, condition))
        plan = _of_readable(
            folder,
            listed,
            key,
            lambda _, key: plan_from_labels(key, alternatives, sought, seed),
            jobs,
        )
        if condition is None or not plan.conditions:
            return plan
        renamed = plan.trials.rename(columns={"level": condition})
        return replace(plan, trials=renamed, conditions=[condition])
    if trials is not None and counts is not None:
        raise InputError("Give people's answers once: with --trials, or with --counts.")
    if alternatives is not None:
        raise InputError("Models take the trials that people took, so drop --alternatives.")
    notes: list[str] = []
    # A condition that the labels hold is joined to the trials, unless they have their own.
    own = None if key is not None and condition in key else condition
    if counts is None:
        read = read_trials(source, layout, also=[own] if own else [])
    else:
        read, notes = _read_counted(counts, own, listed, key, seed)
    if timeouts_wrong:
        read = replace(read, table=count_timeouts_as_wrong(read.table))

    def make(listed: list[str], key: pd.DataFrame | None) -> TrialPlan:
        return plan_from_people(source, read, condition, folder, listed, key, sought, seed)

    plan = _of_readable(folder, listed, key, make, jobs)
    assert plan.people is not None
    if counts is None:
        use_rows(source, len(plan.people), plan.set_aside)
    else:
        used = len(plan.people.drop_duplicates(["image", *read.conditions]))
        use_only(source, used, "no readable image with a right answer")
    return replace(plan, notes=notes + plan.notes, left_out=read.left_out | plan.left_out)


def _values(key: pd.DataFrame, condition: str) -> pd.Series:
    if condition == "level":
        return key["level"]
    return condition_values(key, find_column(key, condition))


def _of_readable(
    folder: Path,
    listed: list[str],
    key: pd.DataFrame | None,
    make: Callable[[list[str], Any], TrialPlan],
    jobs: int | None,
) -> TrialPlan:
    """Plan again without the images that cannot be read, so that every model has the same ones."""
    plan, checked = make(listed, key), set[str]()
    left_out: dict[str, str] = {}
    while names := sorted({*plan.files.values()} - checked):
        checked.update(names)
        if unreadable := read_images(folder, names, size=(1, 1), jobs=jobs).unreadable:
            left_out |= unreadable
            if len(left_out) == len(checked):
                raise InputError(f"No image could be read. {next(iter(left_out.values()))}")
            key = None if key is None else key[~key["image"].isin(left_out)]
            plan = make([name for name in listed if name not in left_out], key)
    leave_out({*listed} - {*plan.files.values(), *left_out}, "in no trial")
    notes = [f"Images that cannot be read: {len(left_out):,}."] if left_out else []
    return replace(plan, notes=plan.notes + notes, left_out=left_out)


def _read_counted(
    path: PathLike, condition: str | None, listed: list[str], key: pd.DataFrame | None, seed: int
) -> tuple[Trials, list[str]]:
    """Return trials made from counts, and notes on them. The key's right answers come first."""
    counts = read_counts(path, condition=condition)
    notes = [
        "Counts do not say who answered, so there is no error consistency, and the intervals do "
        "not allow for differences between people."
    ]
    if counts.unjudged:
        notes.append(f"Rows with no judgment: {counts.unjudged:,}.")
    truth = counts.truth
    if key is not None:
        files = pd.Series(locate(list(counts.table["image"]), listed))
        truth = files.map(key.set_index("image")["truth"]).fillna(pd.Series(truth)).to_numpy(str)
    elif not any(truth) and counts.votes is not None:
        truth, tied = majority(counts.votes, seed)
        notes.append(
            "No right answers were given, so the majority's answer counts as right, which "
            f"flatters the voters. Ties, broken at random: {tied.sum():,}."
        )
    if not any(truth):
        raise InputError(f"{path}: add the right answers as a column 'truth', or give --labels.")
    return as_trials(counts, truth, condition, seed), notes


def plan_from_labels(
    key: pd.DataFrame, alternatives: int | None, present: str | None, seed: int
) -> TrialPlan:
    """Show each labelled image alone or, with several `alternatives`, among distractors."""
    if alternatives is None:
        alternatives = 3 if "face_visible" in key and key["truth"].nunique() > 1 else 1
    if alternatives < 1:
        raise InputError(f"--alternatives must be 1 or more, not {alternatives}.")
    if alternatives == 1:
        trials = class_trials(key)
    elif present is None:
        raise InputError("Say which class is looked for among the alternatives, with --present.")
    else:
        trials = forced_choice_trials(key, present, alternatives, np.random.default_rng(seed))
    conditions = ["level"] if trials["level"].nunique() > 1 else []
    files = {name: name for name in images_shown(trials)}
    return TrialPlan(trials[_DESIGN + conditions].assign(shared=False), files, conditions)


def plan_from_people(
    source: PathLike,
    read: Trials,
    condition: str | None,
    folder: Path,
    listed: list[str],
    key: pd.DataFrame | None,
    present: str | None,
    seed: int,
) -> TrialPlan:
    """Take each distinct trial of the people's, on the images in `key` if there is one.

    Levels in `key` that nobody saw get new trials, so that a model's curve can go further.
    """
    if (read.table["observer_kind"] == "model").all():
        raise InputError(f"{source}: these are models' trials, and --trials takes people's.")
    table, set_aside = select_trials(read.table[read.table["observer_kind"] != "model"])
    unsaid = {"model observers": len(read.table) - len(table) - sum(set_aside.values())}
    main = table[table["phase"] == "main"]
    people, unsaid["catch trials"] = main.dropna(subset="correct"), len(table) - len(main)
    if people.empty:
        raise InputError(f"{source}: no trial has both a response and a right answer (truth).")
    if (people["picks_image"] & (people["image"] != people["truth"])).any():
        raise InputError(f"{source}: a line-up needs a face matcher. See limen audit.")
    unscored = main[main["correct"].isna()]
    set_aside["time-outs"] = int(((unscored["response"] == "") & (unscored["truth"] != "")).sum())
    set_aside["no answer or no truth"] = len(unscored) - set_aside["time-outs"]
    cells = images_shown(people)
    usable = set(listed if key is None else key["image"])
    located = dict(zip(cells, locate(cells, listed), strict=True))
    files = {cell: name for cell, name in located.items() if name is not None and name in usable}
    at_hand = people["image"].isin(files)
    at_hand &= ~people["picks_image"] | people["alternatives"].map(
        lambda cell: all(name in files for name in split_alternatives(cell))
    )
    if not at_hand.any():
        raise InputError(
            f"{source}: its images, such as '{cells[0]}', are not among those "
            f"{'' if key is None else 'labelled '}in {folder}, such as '{min(usable)}'."
        )
    absent = "not in the folder" if key is None else "not labelled"
    set_aside[f"images that are unreadable or {absent}"] = int((~at_hand).sum())
    people, conditions = people[at_hand], list(read.conditions)
    if key is not None and condition is not None and condition in key:
        if condition not in conditions:
            values = _values(key, condition)
            people = people.assign(
                **{condition: people["image"].map(files).map(values.set_axis(key["image"]))}
            )
        conditions = list(dict.fromkeys([condition, *conditions]))
    if key is not None and "level" not in conditions and key["level"].nunique() > 1:
        people = people.assign(
            level=people["image"].map(files).map(key.set_index("image")["level"])
        )
        conditions.insert(1 if condition else 0, "level")
    trials = _distinct(people, conditions)
    notes = [f"Trials left out for {cause}: {n:,}." for cause, n in set_aside.items() if n]
    if key is not None and conditions[:1] == ["level"]:
        unseen = key[~key["level"].isin(people["level"]) & ~key["image"].isin(files.values())]
        unseen = unseen[unseen.groupby("level")["truth"].transform("nunique") > 1]
        if len(unseen):
            shown = round(1 / people["chance"].iloc[0]) if people["picks_image"].any() else 1
            more = plan_from_labels(unseen, shown, present, seed)
            levels = more.trials["image"].map(key.set_index("image")["level"])
            trials, files = (
                pd.concat([trials, more.trials.assign(level=levels)]),
                files | more.files,
            )
            notes.append("Models also took the levels that nobody saw; only the curves use those.")
    if len(conditions) > 1:
        notes.append(f"Pooled over {', '.join(conditions[1:])}. Choose a value with --where.")
    return TrialPlan(
        trials, files, conditions, people.reset_index(drop=True), notes, unsaid | set_aside
    )


def _distinct(people: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """Return each trial once. A model does not see the order, and may not decline to answer."""
    unordered = {
        cell: join_alternatives(sorted(set(split_alternatives(cell)) - {CANNOT_TELL}))
        for cell in people["alternatives"].unique()
    }
    trials = people[_DESIGN + conditions].assign(alternatives=people["alternatives"].map(unordered))
    return trials.drop_duplicates().sort_values(list(trials)).assign(shared=True)
