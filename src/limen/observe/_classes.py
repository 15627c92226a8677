"""From a model's scores to scores for a study's answers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import PathLike, class_column, read_table
from limen.observe._model_scores import FOUND
from limen.observe._plan import choose_present
from limen.trials import pool_classes


def read_classes(path: PathLike | None) -> dict[str, str] | None:
    """Return the answer for each class of a table, by its name in lower case."""
    if path is None:
        return None
    table = read_table(path, required=["class", "answer"])
    names, answers = (class_column(table, c, identifiers=True) for c in ("class", "answer"))
    meaning: dict[str, str] = {}
    for line, name, answer in zip(table.index, names.tolist(), answers.tolist(), strict=True):
        if answer and meaning.setdefault(name.casefold(), answer) != answer:
            raise InputError(f"{path}, line {line}: the class '{name}' has two answers.")
    return meaning


@dataclass(frozen=True)
class ScoreReading:
    """How a model's scores become scores for the study's `answers`, which may be unknown."""

    answers: list[str]
    present: str | None
    classes: dict[str, str] | None
    pool: str
    cut: float | None

    def of_one_score(self, scores: pd.DataFrame, *, alone: bool) -> tuple[pd.DataFrame, str]:
        """Read a score for the target. If images are shown `alone`, it must pass the cut."""
        score = scores.iloc[:, 0]
        cut = self.cut if self.cut is not None else -np.inf if FOUND in scores or not alone else 0.0
        present = self.present or ("" if alone else "target")
        others = [answer for answer in self.answers if answer != present]
        if alone and (not present or len(others) != 1):
            raise InputError(
                "one score can only choose between two answers, one of them named by --present. "
                f"The answers are: {', '.join(self.answers[:20])}."
            )
        if not alone or cut == -np.inf:
            found = score > cut
            absent = {name: np.where(found, -np.inf, 0.0) for name in others[:1]}
            return pd.DataFrame({present: score.where(found, -np.inf), **absent}), present
        if self.cut is None and score[np.isfinite(score)].min() >= 0:
            raise InputError(
                f"no score is below 0. Say which scores mean '{present}' with --cut, such as "
                "--cut 0.5 for probabilities."
            )
        return pd.DataFrame({present: score, others[0]: cut}), present

    def of_classes(self, scores: pd.DataFrame, *, alone: bool) -> tuple[pd.DataFrame, str | None]:
        """Read scores by class. A class that is itself an answer needs no row in the table."""
        spelt = {answer.casefold(): answer for answer in self.answers}
        meaning = spelt or {name.casefold(): name for name in scores}
        if self.classes is not None:
            if spelt and (stray := {a for a in self.classes.values() if a.casefold() not in spelt}):
                raise InputError(
                    f"--classes gives the answer '{min(stray)}', which is outside the answer set "
                    f"({', '.join(self.answers[:20])})."
                )
            meaning = spelt | {c: spelt.get(a.casefold(), a) for c, a in self.classes.items()}
        pooled = pool_classes(scores, meaning, pool=self.pool)
        strangers = [name for name in scores if name.casefold() not in meaning]
        if not pooled.shape[1] or (strangers and self.classes is None):
            raise InputError(
                f"its class '{''.join(strangers[:1])}' is not one of the answers "
                f"({', '.join(self.answers[:20])}). Map classes to answers with --classes."
            )
        if self.answers:
            pooled = pooled.reindex(columns=self.answers, fill_value=-np.inf)
        present = choose_present(list(pooled), self.present)
        if present is None and not alone:
            raise InputError("say which of its classes is looked for, with --present.")
        return pooled, present
