"""Models taking a study's trials, for `limen observe`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.observe._classes import ScoreReading
from limen.observe._model_scores import FOUND, SCORE, Model, Shown, model_name, score_images
from limen.observe._network_scores import SavedNetwork, as_network, match_classes, read_out
from limen.observe._plan import TrialPlan
from limen.observe._torch_module import TorchModule
from limen.observe._versus import RESERVED_NAMES
from limen.trials import OTHER_CLASSES, images_shown, pool_classes, split_alternatives, take_trials

#: Scores by image, how to read them, and notes.
_Scored = tuple[pd.DataFrame, ScoreReading, list[str]]


def name_models(models: Mapping[str, Model] | Sequence[Model]) -> dict[str, Model]:
    """Return the models by the names that they have in the report."""
    named = dict(models) if isinstance(models, Mapping) else {model_name(m): m for m in models}
    if not named or len(named) < len(models) or set(named) & {"", *RESERVED_NAMES}:
        raise InputError(
            "Give one or more models, each with a name of its own other than 'people'. "
            "To name one, use --model NAME=MODEL."
        )
    return named


@dataclass(frozen=True, kw_only=True)
class ModelTrials:
    """The trials that every model takes. `key` has each file's `source`, if there are labels."""

    plan: TrialPlan
    folder: Path
    listed: list[str]
    key: pd.DataFrame | None
    reading: ScoreReading
    read_out: bool
    prompt: str
    size: int | None
    seed: int
    jobs: int | None

    def take(self, name: str, model: Model) -> tuple[pd.DataFrame, list[str]]:
        """Return one model's scored trials, and notes on how it was read."""
        cells = images_shown(self.plan.trials)
        files = [self.plan.files[cell] for cell in cells]
        shown = Shown(self.folder, sorted(set(files)), self.listed)
        try:
            if network := as_network(model, self.size, self.jobs):
                scores, reading, notes = self._ask_network(network, shown)
            else:
                scores, reading, notes = score_images(model, shown, self.jobs), self.reading, []
            taken = _take(name, self.plan, scores.loc[files].set_axis(cells), reading, self.seed)
        except InputError as error:
            raise InputError(f"Model '{name}': {error}") from error
        return taken, [f"{name}: {note}" for note in notes]

    def _ask_network(self, network: SavedNetwork | TorchModule, shown: Shown) -> _Scored:
        """Use the network's own classes or the answers' words if it can, and else a read-out."""
        reading, table = self.reading, self.reading.classes
        if self.read_out:
            return self._read_out(network, shown)
        if isinstance(network, SavedNetwork) and network.reads_words:
            return self._ask_in_words(network, shown)
        classes = network.classes()
        if len(classes) == 1:
            if reading.cut is None and isinstance(network, SavedNetwork):
                reading = replace(reading, cut=network.cut)
            return pd.DataFrame(network.scores(shown), shown.names, [SCORE]), reading, []
        spellings = {spelling.casefold() for each in classes for spelling in each}
        answers = {answer.casefold(): answer for answer in reading.answers}
        # Answers such as 0 and 1 are taken for class numbers only if they are all the numbers.
        names = {name.casefold() for each in classes for name in each[1:]}
        numbers = {each[0] for each in classes}
        has_answers = bool(answers) and (set(answers) <= names or set(answers) == numbers)
        if not classes or (table is None and not has_answers):
            return self._read_out(network, shown)
        meaning = match_classes(classes, answers if table is None else table)
        if not meaning:
            raise InputError(
                f"it has none of the classes in --classes. Its first is called "
                f"{' or '.join(map(repr, dict.fromkeys(classes[0])))}. Or use --read-out."
            )
        if table is not None and OTHER_CLASSES in table:
            meaning[OTHER_CLASSES] = table[OTHER_CLASSES]
        notes = []
        if unknown := sorted(set(table or ()) - spellings - {OTHER_CLASSES}):
            notes.append(f"it has no class named {', '.join(unknown[:10])}.")
        if silent := set(answers) - {answer.casefold() for answer in meaning.values()}:
            notes.append(f"none of its classes means {', '.join(sorted(silent))}.")
        scores = pd.DataFrame(network.scores(shown), shown.names, [each[0] for each in classes])
        return *self._pooled(scores, meaning), notes

    def _ask_in_words(self, network: SavedNetwork, shown: Shown) -> _Scored:
        """Ask which words fit each image best: the answers' own, or those in the classes' table."""
        reading = self.reading
        meaning = {a.casefold(): a for a in reading.answers or filter(None, [reading.present])}
        worded = {w: a for w, a in (reading.classes or {}).items() if w != OTHER_CLASSES}
        covered = {answer.casefold() for answer in worded.values()}
        meaning = {w: a for w, a in meaning.items() if w not in covered} | worded
        if not meaning:
            raise InputError("say in words what it should look for, with --present.")
        spelt = {answer.casefold(): answer.replace("_", " ") for answer in reading.answers}
        texts = [self.prompt.replace("{}", spelt.get(words, words)) for words in meaning]
        rows = network.match(shown, texts)
        notes = [f"it was not trained on this task, and matched each image to: {' | '.join(texts)}"]
        if len(texts) == 1:
            return pd.DataFrame(rows, shown.names, [SCORE]), reading, notes
        return *self._pooled(pd.DataFrame(rows, shown.names, list(meaning)), meaning), notes

    def _pooled(
        self, scores: pd.DataFrame, meaning: dict[str, str]
    ) -> tuple[pd.DataFrame, ScoreReading]:
        pooled = pool_classes(scores, meaning, pool=self.reading.pool)
        return pooled, replace(self.reading, classes={a.casefold(): a for a in meaning.values()})

    def _read_out(self, network: SavedNetwork | TorchModule, shown: Shown) -> _Scored:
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
        rows = network.features(shown)
        note = (
            "its answers come from a linear read-out, trained on the right answers of other "
            f"images ({len(groups):,} images from {groups.nunique():,} sources, cross-validated)."
        )
        return read_out(rows, truth, groups, self.seed), reading, [note]


def _take(
    name: str, plan: TrialPlan, scores: pd.DataFrame, reading: ScoreReading, seed: int
) -> pd.DataFrame:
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
