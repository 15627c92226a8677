"""The audit of avatars: their files, against the faces as they were read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from limen.audit import Audit, Context
from limen.faces import Surveyed, Track, survey
from limen.io import is_video
from limen.protect._examine import audit_release
from limen.protect._examples import with_left_faces
from limen.protect._method import Batch, Released
from limen.protect._shared.run import SharedFiles
from limen.protect._sources import Sources


def audit_avatars(batch: Batch, released: Released) -> tuple[Audit, Context]:
    """Judge all of a project's avatars, and add to the report what this batch left out."""
    sources, key = released.sources, released.key
    tracks = partial(_tracks, replace(sources, reads=True), batch.jobs)
    files = SharedFiles(key, sources, released.labelled, tracks, batch.private / "audited")
    audit, context = audit_release(files, batch.settings, batch.jobs, batch.grouping)
    context = replace(context, method="avatar")
    new = key[key["batch"] == key["batch"].max()]
    return audit, with_left_faces(
        context,
        new,
        released.left_out,
        sources,
        originals=batch.settings.originals,
        jobs=batch.jobs,
    )


def _tracks(sources: Sources, jobs: int | None, rows: pd.DataFrame) -> Sequence[Track | None]:
    """Return the face in each of a key's rows, from the parts of its video that were read."""
    by_image = {str(name): own for name, own in rows.groupby("image")}
    people = {name: own["person"].iloc[0] for name, own in by_image.items()}
    spans = {
        name: sources.parts_with(name, list(zip(own["start_s"], own["end_s"], strict=True)))
        for name, own in by_image.items()
        if is_video(name) and sources.path(name).is_file()
    }
    found: dict[object, Track | None] = {}
    names = list(by_image)
    for each in survey(
        sources, names, people=people, answers=sources.answers, spans=spans, jobs=jobs
    ):
        found |= _cut(each, by_image[each.image])
    return [found.get(index) for index in rows.index]


def _cut(surveyed: Surveyed, rows: pd.DataFrame) -> dict[object, Track | None]:
    tracks = surveyed.survey.tracks
    if not is_video(surveyed.image):
        numbered = dict(enumerate(tracks, start=1))
        return {index: numbered.get(face) for index, face in rows["face"].fillna(1).items()}
    found: dict[object, Track | None] = {}
    for person, own in rows.groupby("person"):
        # Who a face is was settled when it was released, so an only face needs no second opinion.
        theirs = surveyed.tracks_of(str(person)) if tracks else []
        for index, start_s, end_s in own[["start_s", "end_s"]].itertuples():
            during = [t for t in tracks if t.start_s < end_s and t.end_s > start_s]
            during = [t for t in during if t in theirs or len(during) == 1]
            parts = [each[each.frames_in(start_s, end_s)] for each in during]
            longest = max(parts, key=lambda part: len(part.times), default=None)
            found[index] = longest if longest is not None and len(longest.times) else None
    return found
