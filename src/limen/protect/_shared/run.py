"""The audit of shared files, from a key to the findings and what the report shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from limen.arrays import Floats, Mask
from limen.audit import (
    Audit,
    Context,
    Description,
    Evidence,
    Subjects,
    View,
    audit_shared,
    doubted,
    judge_shared,
    run_audit,
    view_of_images,
)
from limen.detect import choose_finder
from limen.errors import InputError
from limen.faces import Track
from limen.io import is_video
from limen.protect import _explanation
from limen.protect._evidence import for_each_file
from limen.protect._examples import shared_examples
from limen.protect._grouping import Grouping
from limen.protect._labelled import Labelled
from limen.protect._settings import AuditSettings
from limen.protect._shared.describing import OF_LOOKS, PICTURE, FaceDescriber, Numbers, pictures_of
from limen.protect._shared.sample import AuditedRows, members_of, sample_of_files, sample_of_people
from limen.protect._sources import Sources

Tracks = Callable[[pd.DataFrame], Sequence[Track | None]]


@dataclass(frozen=True)
class SharedFiles:
    """A release in which rows of `key` share a file.

    `key` has `image`, `face`, `start_s`, `end_s`, `person`, `batch`, `released`, and the `file`'s
    path. `tracks` gives some rows' faces, if they were read already: their videos are then not
    decoded again. `cache` keeps what is read from the files.
    """

    key: pd.DataFrame
    sources: Sources
    labelled: Labelled
    tracks: Tracks | None = None
    cache: Path | None = None


@dataclass(frozen=True)
class _Described:
    """A sample's labels, its faces as they were read, and what describes them and their files."""

    sample: AuditedRows
    subjects: Subjects
    tracks: Sequence[Track | None] | None
    clear: Mapping[str, Floats]
    both: Mapping[str, Description]


def audit_shared_files(
    release: SharedFiles, settings: AuditSettings, jobs: int | None, grouping: Grouping | None
) -> tuple[Audit, Context]:
    """Audit a bounded sample of the files, and count all. The context lacks their hashes."""
    key, labelled = release.key, release.labelled
    has_attributes = labelled.keep.shape[1] + labelled.hide.shape[1] > labelled.hides_identity
    sample = sample_of_files(key, settings.seed)
    described = _describe(release, sample, settings, jobs, with_frames=has_attributes)
    identity = None
    if labelled.hides_identity:
        identity = judge_shared(
            members_of(key),
            sample.members,
            {name: each for name, each in described.both.items() if name != PICTURE},
            n_sampled=len(sample.files),
            tolerance=settings.tolerance,
            seed=settings.seed,
        )
    evidence = _by_face(described) if has_attributes else None
    audit = audit_shared(described.subjects, identity, evidence, settings.tolerance)
    design = (
        f"The count covers all {key['file'].nunique():,} files. The matchers read "
        f"{len(sample.files):,} of them as they were delivered, and compared each with clear "
        f"faces from outside it, {len(sample.rows):,} in all."
    )
    return _concluded(audit, design, described, release.sources, settings, grouping, jobs)


def audit_own_faces(
    release: SharedFiles, settings: AuditSettings, jobs: int | None, grouping: Grouping | None
) -> tuple[Audit, Context]:
    """Audit drawn faces that each stand for one person, by test alone."""
    sample = sample_of_people(release.key, settings.seed)
    described = _describe(release, sample, settings, jobs, with_frames=True)
    is_clip = sample.rows["released"].map(is_video).to_numpy(dtype=bool)
    evidence = _by_face(described)
    if is_clip.any() and not is_clip.all():
        kinds = {"still pictures": ~is_clip, "clips": is_clip}
        evidence = replace(evidence, parts={n: _by_face(described, r) for n, r in kinds.items()})
    design = (
        f"The matchers read {len(sample.files):,} of the {release.key['file'].nunique():,} files "
        "as they were delivered, and were trained and tested on different people."
    )
    audit = run_audit(evidence, settings.tolerance)
    audit, context = _concluded(audit, design, described, release.sources, settings, grouping, jobs)
    if any(f.verdict != "pass" and not f.doubt and f.metric != "auc" for f in audit.hide.values()):
        context = replace(context, advice=["Leave out --blend 1, so that people share each file."])
    return audit, context


def _describe(
    release: SharedFiles,
    sample: AuditedRows,
    settings: AuditSettings,
    jobs: int | None,
    *,
    with_frames: bool,
) -> _Described:
    """Read a sample. A video that was read already is decoded again only `with_frames`."""
    subjects = _labels_of(sample.rows, release.labelled).subjects(settings.seed)
    describer = FaceDescriber(
        choose_finder(None if settings.networks else "cascade"),
        reads=settings.networks,
        scenes=release.tracks is None,
        recognisers=settings.recognisers,
        cache=release.cache,
    )
    tracks = release.tracks(sample.rows) if release.tracks else None
    with_frames = with_frames or bool(settings.recognisers) or not settings.networks
    clear = _describe_faces(sample.rows, tracks, release.sources, describer, with_frames, jobs)
    shown = _describe_files(sample, describer, jobs)
    both = {n: Description(clear[n], shown[n], n in OF_LOOKS) for n in sorted(clear) if n in shown}
    return _Described(sample, subjects, tracks, clear, both)


def _concluded(
    audit: Audit,
    design: str,
    described: _Described,
    sources: Sources,
    settings: AuditSettings,
    grouping: Grouping | None,
    jobs: int | None,
) -> tuple[Audit, Context]:
    if grouping and (doubt := _doubt(grouping, described.subjects, described.clear)):
        audit = doubted(audit, doubt)
    sample = described.sample
    return audit, Context(
        design=design,
        examples=shared_examples(
            sample.rows, sample.files, described.tracks, sources, settings, jobs
        ),
        baselines={},
        hashes={},
        advice=_explanation.advice(audit, None, found_faces=True),
        cautions=settings.cautions,
        data=sources.folder.name,
    )


def _labels_of(rows: pd.DataFrame, labelled: Labelled) -> Labelled:
    """Give each of the key's rows the labels at its middle, and the key's own person."""
    spans = labelled.places.assign(label_row=np.arange(len(labelled.places)))
    joined = rows.reset_index().merge(spans, on="image", suffixes=("", "_of"))
    middle = (joined["start_s"] + joined["end_s"]).astype(float) / 2
    covers = ~(middle < joined["start_s_of"]) & ~(middle >= joined["end_s_of"])
    at = joined[covers].groupby("index")["label_row"].first().reindex(rows.index)
    keep, hide = (t.reindex(at).reset_index(drop=True) for t in (labelled.keep, labelled.hide))
    name = None if labelled.person is None else labelled.person.name
    person = rows["person"].rename(name)
    if name in hide:
        hide[name] = person
    return Labelled(rows[["image", "start_s", "end_s"]], keep, hide, person, labelled.path)


def _describe_faces(
    rows: pd.DataFrame,
    tracks: Sequence[Track | None] | None,
    sources: Sources,
    describer: FaceDescriber,
    with_frames: bool,
    jobs: int | None,
) -> dict[str, Floats]:
    def describe(number: int, row: Any) -> Numbers:
        path = sources.path(row.image)
        if tracks is None:
            span = (
                (0, np.inf) if pd.isna(row.start_s) else (row.start_s, np.fmin(row.end_s, np.inf))
            )
            return describer.file(path, span, _pose_of(row, sources))
        if (track := tracks[number]) is None:
            return {}
        is_wanted = path.is_file() and (with_frames or not is_video(row.image))
        return describer.track(track, path if is_wanted else None)

    found = for_each_file(describe, list(enumerate(rows.itertuples())), "Describing faces", jobs)
    return _stacked([{} if isinstance(each, InputError) else each for each in found.values()])


def _pose_of(row: Any, sources: Sources) -> Floats | None:
    """Return where a photo's face is, if it need not be the largest one."""
    if is_video(row.image) or (pd.isna(row.face) and sources.given is None):
        return None
    found = sources if sources.finder else replace(sources, finder=choose_finder())
    poses = np.asarray(found.layout(row.image).poses)
    index = 0 if pd.isna(row.face) else int(row.face) - 1
    return poses[index] if 0 <= index < len(poses) else None


def _describe_files(
    sample: AuditedRows, describer: FaceDescriber, jobs: int | None
) -> dict[str, Floats]:
    calls = [(Path(file),) for file in sample.files]
    found = list(for_each_file(describer.delivered, calls, "Reading the release", jobs).values())
    for error in (each for each in found if isinstance(each, InputError)):
        raise error
    return _stacked(found + [{}] * (sample.members.files.max() + 1 - len(found)))


def _stacked(described: Sequence[Numbers]) -> dict[str, Floats]:
    """Return a matrix for each description, with a row of NaN for whatever lacks it."""
    stacks: dict[str, Floats] = {}
    for index, numbers in enumerate(described):
        for name, row in numbers.items():
            if name not in stacks:
                stacks[name] = np.full((len(described), len(row)), np.nan, dtype=np.float32)
            stacks[name][index] = row
    return stacks


def _filled(rows: Floats) -> Floats:
    return np.asarray(np.where(np.isnan(rows), np.nanmean(rows, axis=0), rows))


def _by_face(described: _Described, among: Mask | bool = True) -> Evidence:
    """Set each face beside its file, as if that were its own."""
    if PICTURE not in described.both:
        raise InputError("No original could be read, so the files cannot be tested.")
    files = described.sample.members.files
    paired = {name: (each.clear, each.shown[files]) for name, each in described.both.items()}
    read = {name: among & ~np.isnan(np.add(*pair)).any(axis=1) for name, pair in paired.items()}
    rows = np.asarray(read[PICTURE])
    more = [n for n in paired if n not in (PICTURE, "pixels", "edges") and read[n].any()]

    def view(side: int, clear: View | None) -> View:
        extras = {name: _filled(paired[name][side])[rows] for name in more}
        seen = view_of_images(pictures_of(paired[PICTURE][side][rows]), clear=clear, extras=extras)
        return replace(seen, embeddings={n: extras[n] for n in extras.keys() & {"recogniser"}})

    before = view(0, None)
    after = [view(1, before)]
    return Evidence(described.subjects.subset(rows), before, after, after, files=files[rows])


def _doubt(grouping: Grouping, subjects: Subjects, clear: Mapping[str, Floats]) -> str | None:
    if "shape" not in clear:
        return "no face could be read to check the subfolders"
    named = {"mesh": "shape", "skin": "skin", "pixels": "pixels", "edges": "edges"}
    own = {
        name: _evened(_filled(clear[source])) for name, source in named.items() if source in clear
    }
    return grouping.doubt(subjects, View(np.ones(len(subjects.people), dtype=bool), own))


def _evened(rows: Floats) -> Floats:
    """Whiten the leading components. Whitening all of a few faces' would make them all unlike."""
    scores, strengths, _ = randomized_svd(
        rows - rows.mean(axis=0), min(100, *rows.shape), random_state=0
    )
    floor = strengths[min(len(rows) // 3, len(strengths) - 1)]
    return np.asarray(scores * strengths / (np.hypot(strengths, floor) + 1e-12))
