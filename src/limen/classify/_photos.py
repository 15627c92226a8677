"""From photos to rows: one for the face that a name means, or else the photo's subject."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from limen.arrays import Floats, Pixels
from limen.classify._face_features import FaceFeatures, unless_unread
from limen.classify._places import Place
from limen.classify._visibility import UNCUT, Read, Visibility
from limen.errors import InputError
from limen.faces import Survey, Surveyor, Track, owners, track_at
from limen.io import read_image, to_pixels

_CUT = "If it is cut to the face already, use --no-find-faces."
_WHICH = "Crop the photo, or for training give the face's centre in columns face_x and face_y."


@dataclass(frozen=True)
class PhotoRows:
    """Describes photos, in this process."""

    features: FaceFeatures
    surveyor: Surveyor

    def of_files(self, names: list[str]) -> Read:
        values, left_out = {}, {}
        for name in names:
            place = Place.parse(name)
            try:
                image = read_image(self.surveyor.path(place.file), mode="native")
                values[name] = self._value(image, place, str(self.surveyor.path(place.file)))
            except InputError as error:
                left_out[name] = str(error)
        rows: Any = self.features.of_moments([*values.values()]) if values else []
        shares = [Visibility(readable=float(self.features.is_whole(v))) for v in values.values()]
        return Read.of(list(values), rows, self.features.width(False), left_out, shares)

    def of_arrays(self, images: Any) -> Floats:
        pictures = (to_pixels(np.asarray(image)) for image in images)
        values = [self._value(each, Place(""), f"Image {n}") for n, each in enumerate(pictures, 1)]
        return self.features.of_moments(values)

    def _value(self, image: Pixels, place: Place, source: str) -> Any:
        read, saved, finds = (
            self.features.frame_reader(),
            self.features.filter,
            self.surveyor.finder,
        )
        is_cut = saved is not None and saved.find_faces and image.shape[:2] == saved.size
        if read is not None and (is_cut or not finds):
            value = read(image, None)
        else:
            survey = (
                self.surveyor.photo(place.file, image)
                if place.file
                else self.surveyor.picture(image)
            )
            track = _face(survey, place, source)
            if problem := track.problems[0]:
                raise InputError(f"{source}: {problem}.")
            value = track.values[0] if read is None else read(image, track.poses[0])
        if unless_unread(value) is None:
            raise InputError(f"{source}: the face could not be read.{'' if finds else UNCUT}")
        return value


def _face(survey: Survey, place: Place, source: str) -> Track:
    if not survey.tracks:
        raise InputError(f"{source}: no face was found. {_CUT}")
    if place.centre is not None:
        if (index := track_at(survey, 0, *place.centre)) is None:
            raise InputError("{}: no face was found at {}, {}.".format(source, *place.centre))
        return survey.tracks[index]
    if place.face is not None:
        if place.face > len(survey.tracks):
            raise InputError(f"{source}: no face {place.face} was found.")
        return survey.tracks[place.face - 1]
    for track, owner in zip(survey.tracks, owners({"": survey}, "")[""], strict=True):
        if owner.person is not None:
            return track
    raise InputError(
        f"{source}: of its {len(survey.tracks)} faces, none is clearly the subject. {_WHICH}"
    )
