"""Choosing the pictures of a human proof, so that nothing but the label points to the answer.

Each function takes a table with a row for each picture, in random order: `person`, and `alike`,
which is equal for pictures with the same kept labels.
"""

import numpy as np
import pandas as pd

from limen.audit._verdict import LINE_UP


def draw_pairs(pictures: pd.DataFrame, count: int, *, independent: bool) -> list[tuple[int, int]]:
    """Return up to `count` pairs of rows: one for which `has` is true, and one for which it is not.

    Pairs agree in `alike`, unless that would cost over half of them. No picture is used twice.
    If `independent`, no person is either; otherwise people take turns.
    """
    matched = _pair_off(pictures, count, independent)
    free = _pair_off(pictures.assign(alike=0), count, independent)
    return matched if 2 * len(matched) >= len(free) else free


def _pair_off(pictures: pd.DataFrame, count: int, independent: bool) -> list[tuple[int, int]]:
    turn = pictures.groupby("person").cumcount().sort_values(kind="stable")
    waiting: dict[tuple[object, bool], dict[int, object]] = {}
    pairs, used = list[tuple[int, int]](), set[object]()
    for row, person, alike, has in pictures.loc[
        turn.index, ["person", "alike", "has"]
    ].itertuples():
        if len(pairs) == count:
            break
        if person in used:
            continue
        others = waiting.setdefault((alike, not has), {})
        mate = next((n for n, who in others.items() if who != person and who not in used), None)
        if mate is None:
            waiting.setdefault((alike, has), {})[row] = person
            continue
        pairs.append((row, mate) if has else (mate, row))
        partner = others.pop(mate)
        if independent:
            used |= {person, partner}
    return pairs


def draw_line_ups(pictures: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return a row for each of up to `count` people: the rows of their `probe` and `gallery`.

    A line-up is filled from one `group`, whose gallery pictures agree in `alike`. The probe comes
    from another `image` than the gallery's if it can, and else from another moment of it. Only if
    too few people have two pictures is it the same picture, for everyone.

    Where rows share a `file`, no gallery picture is in any probe's file.
    """
    if "file" in pictures and pictures["file"].duplicated().any():
        is_probe = pictures["file"].isin(_probe_files(pictures))
        is_known = pictures["person"].isin(pictures["person"][~is_probe])
        probes = pictures[is_probe & is_known].drop_duplicates("person")
        if len(probes) >= LINE_UP:
            others = pictures[~is_probe & pictures["person"].isin(probes["person"])]
            same_file = others["image"] == others["person"].map(probes.set_index("person")["image"])
            gallery = others.loc[same_file.sort_values(kind="stable").index]
            return _grouped(probes, gallery.drop_duplicates("person").sort_index(), count)
        pictures = pictures.drop_duplicates("person")
    repeated = pictures[pictures.duplicated("person", keep=False)]
    same_photo = repeated["person"].nunique() < LINE_UP
    pool = pictures if same_photo else repeated
    usual = pool.groupby("alike")["person"].transform("nunique") + pool["alike"].rank() * 1e-9
    gallery = pool.loc[usual.sort_values(ascending=False, kind="stable").index]
    gallery = gallery.drop_duplicates("person").sort_index()
    probes = gallery
    if not same_photo:
        rest = pool.drop(gallery.index)
        same_file = rest["image"] == rest["person"].map(gallery.set_index("person")["image"])
        probes = rest.loc[same_file.sort_values(kind="stable").index].drop_duplicates("person")
    return _grouped(probes, gallery, count)


def _probe_files(pictures: pd.DataFrame) -> list[object]:
    """Choose files that show people anew, and leave each of them a picture outside all those."""
    spare, shown, chosen = pictures["person"].value_counts(), set[object](), list[object]()
    has_two = spare > 1
    for file, people in pictures.groupby("file", sort=False)["person"]:
        known = people[has_two[people].to_numpy()]
        if (spare[known] > 1).all() and not shown.issuperset(known):
            spare[known] -= 1
            shown.update(known)
            chosen.append(file)
    return chosen


def _grouped(probes: pd.DataFrame, gallery: pd.DataFrame, count: int) -> pd.DataFrame:
    probe_of = pd.Series(probes.index, probes["person"])
    people = pd.DataFrame(
        {
            "probe": probe_of[gallery["person"]].to_numpy(),
            "gallery": gallery.index,
            "group": gallery["alike"].to_numpy(),
        }
    )
    matched = _full_groups(_full_groups(people).head(count))
    if 2 * len(matched) >= min(count, len(people)):
        return matched
    return _full_groups(people.head(count).assign(group=np.int64(0)))


def _full_groups(people: pd.DataFrame) -> pd.DataFrame:
    return people[people.groupby("group")["probe"].transform("size") >= LINE_UP]
