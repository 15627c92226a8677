"""Who needs a look, by the rule that `limen annotate` applies to the export."""

import numpy as np
import pandas as pd
import sqlalchemy as sa

from limen.measure import describe_labellers, describe_observers, is_labelling_job
from limen.study._storage.schema import sessions, trials
from limen.study._storage.store import Store
from limen.trials import UNNAMED

_TEXTS = ("phase", "image", "question", "response", "truth")
_NUMBERS = ("correct", "rt_ms", "choice")


def judge_observers(store: Store) -> pd.DataFrame:
    """Return a row for each observer who has answered, with their `flags`."""
    study, table = store.study, _usable_trials(store)
    if table.empty:
        return pd.DataFrame({"flags": []})
    questions = study.questions
    if is_labelling_job(table) or len(questions) > 1 or questions[0].kind == "several":
        answers = table.assign(
            question=table["question"].replace("", UNNAMED),
            truth=table["truth"].where(table["phase"] == "catch", ""),
        )
        return describe_labellers(answers, questions).set_index("observer")
    table = table.assign(
        chance=1 / study.n_answers,
        picks_image=study.chooses_stimulus,
        position=table["choice"].where(
            study.chooses_stimulus & (table["choice"] < study.n_answers)
        ),
        truth_position=np.nan,
    )
    scored = table[table["phase"] == "main"].dropna(subset="correct")
    return describe_observers(table, scored).set_index("observer")


def _usable_trials(store: Store) -> pd.DataFrame:
    query = (
        sa.select(
            sessions.c.observer,
            *(sa.func.coalesce(trials.c[name], "") for name in _TEXTS),
            *(trials.c[name] for name in _NUMBERS),
        )
        .join(sessions)
        .where(sessions.c.design_id == store.design_id, trials.c.timing_ok)
        .where(trials.c.phase != "practice")
    )
    with store.database.reading() as connection:
        rows = connection.execute(query).all()
    table = pd.DataFrame(rows, columns=["observer", *_TEXTS, *_NUMBERS])
    return table.astype(dict.fromkeys(_NUMBERS, float)).assign(
        paradigm=store.study.settings.paradigm
    )
