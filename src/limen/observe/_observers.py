"""Models taking a study's trials, for `limen observe`."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from limen.classify import Describer
from limen.errors import InputError
from limen.io import write_table
from limen.measure import RESERVED_NAMES
from limen.observe._classes import Reading
from limen.observe._model_scores import FOUND, SCORE, Model, Shown, model_name, score_images
from limen.observe._network_scores import is_network, match_classes, outputs, own_classes, read_out
from limen.observe._plan import Plan
from limen.trials import OTHER_CLASSES, images_shown, pool_classes, split_alternatives, take_trials


def name_models(models: Mapping[str, Model] | Sequence[Model]) -> dict[str, Model]:
    """Return the models by the names that they have in the report."""
    named = dict(models) if isinstance(models, Mapping) else {model_name(m): m for m in models}
    if not named or len(named) < len(models) or set(named) & {"", *RESERVED_NAMES}:
        raise InputError(
            "Give one or more models, each with a name of its own other than 'people'. "
            "To name one, use --model NAME=MODEL."
        )
    return named


@dataclass(frozen=True)
class Sitting:
    """The trials that every model takes. `key` has each file's `source`, if there are labels."""

    plan: Plan
    folder: Path
    listed: list[str]
    key: pd.DataFrame | None
    reading: Reading
    read_out: bool
    size: int | None
    seed: int
    jobs: int | None

    def take(self, name: str, model: Model) -> tuple[pd.DataFrame, list[str]]:
        """Return one model's scored trials, and notes on how it was read."""
        cells = images_shown(self.plan.trials)
        files = [self.plan.files[cell] for cell in cells]
        shown = Shown(self.folder, sorted(set(files)), self.listed)
        try:
            if is_network(model):
                scores, reading, notes = self._ask_network(str(model), shown)
            else:
                scores, reading, notes = score_images(model, shown, self.jobs), self.reading, []
            taken = _take(name, self.plan, scores.loc[files].set_axis(cells), reading, self.seed)
        except InputError as error:
            raise InputError(f"Model '{name}': {error}") from error
        return taken, [f"{name}: {note}" for note in notes]

    def _ask_network(self, model: str, shown: Shown) -> tuple[pd.DataFrame, Reading, list[str]]:
        """Use the network's own classes where they give the answers, and else a read-out."""
        reading, table = self.reading, self.reading.classes
        if self.read_out:
            return self._read_out(model, shown)
        network, classes = own_classes(model, self.size)
        if len(classes) == 1:
            rows = outputs(network, shown.folder, shown.names, self.jobs)
            return pd.DataFrame(rows, index=shown.names, columns=[SCORE]), reading, []
        spellings = {spelling.casefold() for each in classes for spelling in each}
        answers = {answer.casefold(): answer for answer in reading.answers}
        # Answers such as 0 and 1 are taken for class numbers only if they are all the numbers.
        names = {name.casefold() for each in classes for name in each[1:]}
        numbers = {each[0] for each in classes}
        has_answers = bool(answers) and (set(answers) <= names or set(answers) == numbers)
        if not classes or (table is None and not has_answers):
            return self._read_out(model, shown)
        meaning = match_classes(classes, answers if table is None else table)
        unknown = sorted(set(table or ()) - spellings - {OTHER_CLASSES})
        if not meaning:
            raise InputError(
                f"it has none of the classes in --classes. Its first is called "
                f"{' or '.join(map(repr, dict.fromkeys(classes[0])))}. Or use --read-out."
            )
        if table is not None and OTHER_CLASSES in table:
            meaning[OTHER_CLASSES] = table[OTHER_CLASSES]
        notes = [f"it has no class named {', '.join(unknown[:10])}."] * bool(unknown)
        if silent := set(answers) - {answer.casefold() for answer in meaning.values()}:
            notes.append(f"none of its classes means {', '.join(sorted(silent))}.")
        rows = outputs(network, shown.folder, shown.names, self.jobs)
        scores = pd.DataFrame(rows, index=shown.names, columns=[each[0] for each in classes])
        pooled = pool_classes(scores, meaning, pool=reading.pool)
        return pooled, replace(reading, classes={a.casefold(): a for a in meaning.values()}), notes

    def _read_out(self, model: str, shown: Shown) -> tuple[pd.DataFrame, Reading, list[str]]:
        trials, reading = self.plan.trials, replace(self.reading, classes=None)
        first = trials.drop_duplicates("image")
        truth = pd.Series(first["truth"].to_numpy(), first["image"].map(self.plan.files))
        truth = truth.groupby(level=0).first().reindex(shown.names)
        if trials["picks_image"].any():
            truth = truth.notna().map({True: "target", False: "distractor"})
            reading = replace(reading, answers=["distractor", "target"], present="target")
        groups = pd.Series(shown.names, shown.names)
        if self.key is not None:
            groups = groups.map(self.key.set_index("image")["source"]).fillna(groups)
        features = Describer.choose(model, self.size, None, None).features
        rows = outputs(features, shown.folder, shown.names, self.jobs)
        note = (
            "its answers come from a linear read-out, trained on the right answers of other "
            f"images ({len(groups):,} images from {groups.nunique():,} sources, cross-validated)."
        )
        return read_out(rows, truth, groups, self.seed), reading, [note]


def _take(name: str, plan: Plan, scores: pd.DataFrame, reading: Reading, seed: int) -> pd.DataFrame:
    """Return one model's scored trials."""
    read = reading.of_one_score if {SCORE, FOUND} & set(scores) else reading.of_classes
    by_answer, present = read(scores, alone=not plan.trials["picks_image"].any())
    rng = np.random.default_rng([seed, *name.encode(errors="replace")])
    taken = take_trials(plan.trials.reset_index(drop=True), by_answer, present, rng)
    return taken.assign(
        observer=name,
        observer_kind="model",
        phase="main",
        trial=taken.index + 1,
        correct=(taken["response"] == taken["truth"]).astype(float),
        chance=1 / taken["alternatives"].map(split_alternatives).map(len),
    )


def export_missed_images(
    out: Path,
    missed: pd.DataFrame,
    plan: Plan,
    folder: Path,
    key: pd.DataFrame | None,
    present: str | None,
) -> pd.DataFrame:
    """Copy the missed images, with a labels table that `train` and `study new` read."""
    if missed.empty:
        return missed
    first = plan.trials.drop_duplicates("image").set_index("image")
    labels = first["truth"].mask(first["picks_image"], present or "target")
    table = missed.assign(image=missed["image"].map(plan.files))
    table.insert(1, "label", missed["image"].map(labels))
    if key is not None:
        table = table.join(key.set_index("image")[["source", "level"]].dropna(axis=1), on="image")
    for name in table["image"]:
        (out / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, out / "images" / name)
    write_table(out / "labels.csv", table.round(6))
    return table.reset_index(drop=True)
