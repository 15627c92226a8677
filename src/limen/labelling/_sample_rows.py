"""What a sample is drawn from: a folder's photos and stretches, or a project's faces."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.faces import NO_FACE, Span, Track, cut_windows, merged, survey, video_lengths
from limen.io import is_video
from limen.labelling._sample_folder import PLACE, TIMES, is_sample, labels_in, read_sample
from limen.protect import LEFT_OUT, PERSON, Box, Project, Sources, read_originals

# Around a face's centre, in widths of the face: enough for the head, and a hand beside it.
_MARGIN = 1.1


def in_windows(
    table: pd.DataFrame, sources: Sources, window: float, jobs: int | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Turn each row about a whole recording into one for each window of it, as a release would."""
    if not table["image"].map(is_video).any():
        return table, {}
    table = table.assign(**{name: np.nan for name in TIMES if name not in table})
    whole = table["image"].map(is_video) & table[TIMES].isna().all(axis=1)
    lengths = video_lengths(sources, list(table["image"][whole].unique()), jobs)
    parts, left_out = [table[~whole]], {}
    for row, name in table["image"][whole].items():
        if isinstance(length := lengths[name], InputError):
            left_out[name] = str(length)
        else:
            starts, ends = np.round(cut_windows(0.0, length, window), 6).T
            parts.append(table.loc[[row] * len(starts)].assign(start_s=starts, end_s=ends))
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True), left_out


def project_rows(project: Project, *, left_out: bool) -> pd.DataFrame:
    """Return the faces and stretches that a project has released, or else those it has not."""
    if left_out:
        rows = project.table(LEFT_OUT, ["image", "cause", *PLACE, PERSON])
        is_face = rows[["face", "start_s"]].notna().any(axis=1) & (rows["cause"] != NO_FACE)
        # A face that is filed under nobody may be a bystander's.
        if PERSON in project.key or (rows[PERSON] != "").any():
            is_face &= rows[PERSON] != ""
        rows = rows[is_face & ~(rows["image"].map(is_video).astype(bool) & (rows["face"] > 1))]
    else:
        rows = project.key[project.key["released"].isin([p.name for p in project.files.glob("*")])]
    rows = rows.reindex(columns=["image", *PLACE, PERSON]).replace("", np.nan)
    rows[PLACE] = rows[PLACE].astype(float)
    return rows.dropna(axis=1, how="all").reindex(rows.index).reset_index(drop=True)


def project_sources(project: Project) -> Sources:
    if not project.can_grow:
        raise InputError(
            f"{project.folder}: was made by Limen 0.1, and does not say where its originals are. "
            "Sample their folder instead, with the release's --window."
        )
    paths = {name: Path(each.path) for name, each in read_originals(project).items()}
    return Sources(project.folder, elsewhere=paths)


def left_out_labels(project: Project) -> pd.DataFrame:
    """Return the labels that samples of a project's left-out faces give, unless since released."""
    folders = [Path(e.folder) for e in project.history() if e.kind == "sample" and e.folder]
    faces, parts = project_rows(project, left_out=True), []
    places = ["start_s"] if "start_s" in faces else []
    if len(faces) and "face" in faces and (faces["face"] > 1).any():
        places.append("face")
    for folder in filter(is_sample, dict.fromkeys(folders) if len(faces) else ()):
        if read_sample(folder).source != "left out":
            continue
        labels = labels_in(folder, places)
        own = faces[["image", *places]].round(3).reset_index().merge(labels.reset_index())
        parts.append(own.set_index("index")[labels.columns])
    if not any(map(len, parts)):
        return pd.DataFrame()
    return faces.join(pd.concat(parts).replace("", np.nan).groupby(level=0).last(), how="inner")


def face_boxes(sources: Sources, rows: pd.DataFrame, jobs: int | None) -> list[Box | None]:
    """Return the part of the picture that holds each row's face throughout, where one is found."""
    rows = rows.reindex(columns=["image", *TIMES, "face_x", "face_y"])
    spans: dict[str, list[Span]] = {
        str(name): merged(zip(own["start_s"], own["end_s"], strict=True))
        for name, own in rows.dropna(subset=TIMES).groupby("image")
    }
    names = list(rows["image"].unique())
    found = {each.image: each for each in survey(sources, names, spans=spans, jobs=jobs)}
    boxes = []
    for name, start, end, x, y in rows.to_numpy():
        tracks = found[name].survey.tracks if not np.isnan(x) else found[name].tracks_of("")
        if is_video(name) and not np.isnan(start):
            tracks = [track[track.frames_in(start, end)] for track in tracks]
        tracks = [track for track in tracks if len(track.times)]
        if len(tracks) > 1 and not np.isnan(x):
            tracks = [min(tracks, key=lambda track: np.hypot(*np.subtract(track.place, (x, y))))]
        boxes.append(_around(tracks) if tracks else None)
    return boxes


def _around(tracks: Iterable[Track]) -> Box:
    poses = np.concatenate([track.poses[track.seen] for track in tracks])
    centres, reach = poses[:, :2], _MARGIN * poses[:, 2:3]
    (left, top), (right, bottom) = (centres - reach).min(axis=0), (centres + reach).max(axis=0)
    return max(0, int(left)), max(0, int(top)), int(right) + 1, int(bottom) + 1
