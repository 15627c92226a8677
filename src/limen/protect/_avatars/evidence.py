"""What the audit of avatars adds: matching on the controls, and reading the pictures again."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from limen.arrays import Floats, Pixels
from limen.audit import Audit, Section, Subjects, quick_score, view_of_codes
from limen.errors import InputError
from limen.faces import CONTROLS, HEAD, controls_at, face_in_avatar
from limen.filters import REST_SECONDS, REST_STILLS, Avatar, hiding_of
from limen.protect._avatars.drawing import CONTROLS_FILE
from limen.protect._evidence import Delivered, read_sample
from limen.protect._views import Viewer

NEVER_SHOWN = (
    "An avatar never shows glasses, tears, sweat, blushing, a stuck-out tongue, hands, objects, "
    "other people or the room. Nor does it show a smile's own teeth, a lopsided mouth or one "
    "raised brow, or any movement within a dead zone."
)
_READ_AGAIN, _READ_AT = 300, 192  # Pictures, and their side.
_DEGREES = 30  # In a unit of the other controls, for the matchers.
_SHOWN = (160, 160)


@dataclass(frozen=True)
class AvatarEvidence:
    """`controls` is the release's table of what each picture was drawn from."""

    avatar: Avatar
    controls: pd.DataFrame

    @cached_property
    def _sent(self) -> dict[str, Floats]:
        values = self.controls[list(CONTROLS)].to_numpy()
        return {
            str(name): values[at] for name, at in self.controls.groupby("image").indices.items()
        }

    def faces_of(self, delivered: Delivered) -> Delivered:
        """Have the audit cut each avatar's face out, as it does the original's."""
        poses = {name: face_in_avatar(rows, self.avatar.size) for name, rows in self._sent.items()}
        return replace(delivered, poses=poses)

    def extend(self, viewer: Viewer) -> None:
        viewer.add("controls", lambda name, at: _finite(self._sent[name][at]), noise=0.02)

    def cautions(self, audit: Audit) -> list[str]:
        wanted = np.array(CONTROLS)[~hiding_of(self.avatar).dropped]
        unread = int(self.controls[wanted].isna().any(axis=1).sum())
        counted = (
            f"In {unread:,} of {len(self.controls):,} pictures, all or part of the face could not "
            "be read, and is shown as a question mark."
        )
        same_photo = [
            "Someone who holds an original can draw its avatar, and then picks out that very "
            f"picture in {found.identity.same_photo.value:.0%} of line-ups. The verdict does not "
            "cover that, so keep the originals private."
            for found in audit.hide.values()
            if found.identity and found.identity.same_photo.value > found.line
        ]
        return same_photo + [counted] * bool(unread)

    def sections(self, viewer: Viewer, subjects: Subjects, originals: bool) -> list[Section]:
        places, sources = viewer.sample.places, viewer.delivered.sources
        frames = list(zip(places["image"], places["frame"], strict=True))
        read = {name: sources.layout(name).controls for name in places["image"].unique()}
        clear = np.array([np.asarray(read[name])[frame] for name, frame in frames])
        sent = np.array([self._sent[name][frame] for name, frame in frames])
        rows = np.sort(np.random.default_rng(subjects.seed).permutation(len(sent))[:_READ_AGAIN])
        whole = replace(viewer.delivered, poses=None).reader((_READ_AT, _READ_AT), "colour")
        faces = zip(
            _pictures(viewer, rows, whole), face_in_avatar(sent[rows], _READ_AT), strict=True
        )
        again = np.where(np.isnan(sent[rows]), np.nan, [controls_at(*face) for face in faces])
        table = [
            {
                "Control": name,
                "Not at rest": float(np.mean(np.abs(sent[:, index]) > 0)),
                "Survives": _correlation(clear[:, index], sent[:, index]),
                "Read again": _correlation(clear[rows, index], again[:, index]),
                "Identifies, clear": _identifies(clear[:, index], subjects),
                "Identifies, sent": _identifies(sent[:, index], subjects),
            }
            for index, name in enumerate(CONTROLS)
        ]
        explained = (
            "'Not at rest' is the share of pictures in which a control left its dead zone: the "
            "range in which resting faces differ. 'Survives' is the correlation of what was drawn "
            "with the clear face. 'Read again' is the same, with the control read afresh from "
            f"{len(rows):,} delivered pictures. 'Identifies' is the share of line-ups won with "
            "that control alone."
        )
        return [
            Section("What the avatar shows", [NEVER_SHOWN, self._rests()]),
            Section("Control by control", [explained], table),
        ]

    def _rests(self) -> str:
        rested = (self.controls["rest"] == "yes").groupby(self.controls["image"]).any()
        if not self.avatar.rest:
            return "Nobody's own resting face was used."
        return (
            f"{rested.sum():,} of {len(rested):,} originals were read against a resting face of "
            f"their own, which shows smaller movements. That takes {REST_STILLS} photos of one "
            f"person, or {REST_SECONDS:g} s of one recording, at rest. The column 'rest' of "
            f"{CONTROLS_FILE} says which."
        )


def _finite(controls: Floats) -> Any:
    """Return controls on one scale, followed by which parts were not read."""
    scaled = np.nan_to_num(controls)
    scaled[:, HEAD] /= _DEGREES
    return np.hstack([scaled, np.isnan(controls[:, [0, CONTROLS.index("lip_gap"), -1]])])


def _pictures(viewer: Viewer, rows: np.ndarray, reader: Any) -> Pixels:
    return read_sample(viewer.sample.places.iloc[rows], reader, "Reading avatars", viewer.jobs)[0]


def _correlation(first: Floats, second: Floats) -> float | None:
    """Return Pearson's r where both were read. A control that never moves gives 0."""
    both = ~np.isnan(first + second)
    if both.sum() < 3:
        return None
    varies = np.ptp(first[both]) > 0 and np.ptp(second[both]) > 0
    return float(np.corrcoef(first[both], second[both])[0, 1]) if varies else 0.0


def _identifies(values: Floats, subjects: Subjects) -> float | None:
    view = view_of_codes(np.nan_to_num(values)[:, None], np.ones(len(values), dtype=bool))
    for label in subjects.hide:
        if label.name == subjects.identity:
            try:
                return quick_score(label, subjects, [view]).value
            except InputError:
                break
    return None
