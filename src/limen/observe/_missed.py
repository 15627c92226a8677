"""The images that people get right and a model does not, as a set to study and to train on."""

import shutil
from pathlib import Path

import pandas as pd

from limen.io import write_table
from limen.observe._plan import TrialPlan
from limen.observe._versus import Versus
from limen.trials import images_shown


def export_missed_images(
    out: Path,
    versus: Versus,
    plan: TrialPlan,
    folder: Path,
    key: pd.DataFrame | None,
    present: str | None,
) -> pd.DataFrame:
    """Copy the missed images and their controls, with a table for `train` and `study new`.

    Every class gets as many controls as the most missed class has misses, if it has that many
    images. Those that both people and the models get right come first. Returns the missed rows.
    """
    if versus.missed.empty:
        return versus.missed
    labels = _labels(plan, key, present)
    table = versus.easy.set_index("image")
    table = table.reindex([*table.index, *labels.index.difference(table.index)])
    table.insert(0, "label", labels)
    is_missed = table.index.isin(versus.missed["image"])
    missed, others = table[is_missed], table[~is_missed]
    most = missed["label"].value_counts().max()
    known = others.index.isin(versus.easy["image"])
    # A class falls back on images that were hard for people only if it has no others.
    usable = others[known | ~others["label"].isin([*missed["label"], *others["label"][known]])]
    controls = usable.groupby("label").head(most)
    table = pd.concat([missed.assign(condition="missed"), controls.assign(condition="control")])
    table = table.rename(plan.files).rename_axis("image").reset_index().drop_duplicates("image")
    if key is not None:
        table = table.join(key.set_index("image")[["source", "level"]].dropna(axis=1), on="image")
    for name in table["image"]:
        (out / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, out / "images" / name)
    table = table.astype({"judgments": "Int64", "correct": "Int64"})
    write_table(out / "labels.csv", table.round(6))
    return table[table["condition"] == "missed"].drop(columns="condition")


def _labels(plan: TrialPlan, key: pd.DataFrame | None, present: str | None) -> pd.Series:
    """Return the class of each image that people saw, distractors included."""
    trials = plan.trials[plan.trials["shared"]]
    first = trials.drop_duplicates("image").set_index("image")
    labels = first["truth"].mask(first["picks_image"], present or "target")
    labels = labels.reindex(images_shown(trials))
    if key is not None:
        truth = labels.index.to_series().map(plan.files).map(key.set_index("image")["truth"])
        labels = labels.fillna(truth)
    return labels.fillna("distractor")
