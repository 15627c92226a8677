"""Choosing the files and the clear faces that an audit of shared files looks at."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from limen.audit import Members
from limen.io import is_video

_MOST_STILLS, _MOST_CLIPS = 400, 150
_MOST_MEMBERS, _MOST_OTHERS = 3000, 2000


@dataclass(frozen=True)
class Sample:
    """`rows` are the key's. `members` numbers their files so that the sampled `files` are first."""

    rows: pd.DataFrame
    members: Members
    files: list[str]


def members_of(key: pd.DataFrame, files: pd.Index | None = None) -> Members:
    """Number a key's `file`, `person`, `image` and `batch`. Faces of no name may be one person."""
    order = pd.Index(key["file"].unique()) if files is None else files
    people, sources = (
        np.unique(key[name].fillna("").to_numpy(), return_inverse=True)[1]
        for name in ("person", "image")
    )
    batches = key["batch"].to_numpy(dtype=int)
    return Members(order.get_indexer(key["file"]), people, sources, batches)


def draw_sample(key: pd.DataFrame, seed: int) -> Sample:
    """Draw files from each batch in turn, all their faces, and more faces of the same people.

    A file's turn depends on its name alone, so a project that grows keeps most of its sample.
    """
    files = key.groupby("file").agg(
        batch=("batch", "first"), released=("released", "first"), size=("image", "size")
    )
    files["lot"] = [
        hashlib.sha256(ascii((seed, n)).encode()).hexdigest() for n in files["released"]
    ]
    files["is_clip"] = files["released"].map(is_video)
    files["turn"] = files.sort_values("lot").groupby(["batch", "is_clip"]).cumcount()
    files = files.sort_values(["turn", "lot"])
    most = np.where(files["is_clip"], _MOST_CLIPS, _MOST_STILLS)
    files = files[files.groupby("is_clip").cumcount() < most]
    files = files[files["size"].cumsum() - files["size"] < _MOST_MEMBERS]

    is_member = key["file"].isin(files.index)
    others = key[~is_member & key["person"].isin(key["person"][is_member])]
    others = others.sample(frac=1, random_state=seed)
    each = max(1, _MOST_OTHERS // max(1, others["person"].nunique()))
    rows = pd.concat([key[is_member], others.groupby("person").head(each)])
    rows = rows.sort_values(["image", "start_s"], kind="stable").reset_index(drop=True)
    order = files.index.append(pd.Index(rows["file"].unique()).difference(files.index))
    return Sample(rows, members_of(rows, order), list(files.index))
