"""Choosing the first stage from a command's options, and running it over photos."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import cv2

from limen.arrays import Pixels
from limen.detect._boxes import Detections
from limen.detect._cascade_proposer import CascadeProposer
from limen.detect._detector import Proposer
from limen.detect._face_files import rename
from limen.detect._finders import finder_named
from limen.detect._formats import FaceFile, read_faces
from limen.detect._yunet_proposer import YuNetProposer
from limen.errors import InputError
from limen.io import PathLike, read_image
from limen.parallel import parallel_map

Extra = TypeVar("Extra")
Result = TypeVar("Result")

# The options that only one finder has.
_OWNERS = {"step": "cascade", "frontal": "cascade", "thorough": "yunet"}


@dataclass(frozen=True)
class FirstStage:
    """A proposer, and the boxes from a file that take its place if there are any.

    `finder` is None if the boxes, or the network, are from a file of the user's.
    """

    proposer: Proposer
    given: dict[str, Detections] | None = None
    finder: str | None = None

    def boxes_of(self, name: str) -> Detections | None:
        """Return the file's boxes for an image, or None if the proposer is to run."""
        return None if self.given is None else self.given.get(name, Detections())


def choose_first_stage(
    listed: FaceFile,
    finder: PathLike | None,
    proposals: PathLike | None,
    **settings: float | bool | None,
) -> FirstStage:
    """Return the first stage for the images in `listed`: a finder, an ONNX file or given boxes.

    `settings` are the finders' options, each None or False if it was not given.
    """
    given: dict[str, Any] = {
        name: value for name, value in settings.items() if value is not None and value is not False
    }
    if proposals is not None:
        if finder is not None or given:
            raise InputError("Choose one first stage: --proposals, or --finder and its options.")
        file = read_faces(Path(proposals), scored=True, truth=listed)
        regions = rename(proposals, file, list(listed.regions))
        boxes = {name: Detections(each.boxes(), each.scores) for name, each in regions.items()}
        return FirstStage(CascadeProposer(), boxes)
    name = str(finder or YuNetProposer.name)
    is_file = name.lower().endswith(".onnx")
    kind = YuNetProposer if is_file else finder_named(name)
    for option in given.keys() & _OWNERS:
        if _OWNERS[option] != kind.name:
            raise InputError(
                f"Choose one first stage: --{option} belongs to --finder {_OWNERS[option]}."
            )
    if given.pop("frontal", False):
        given |= {"profiles": False, "tilt": 0}
    if is_file:
        given["file"] = Path(name)
    return FirstStage(kind(**given).ready(), finder=None if is_file else name)


def map_photos(
    work: Callable[[Pixels, Extra], Result],
    photos: Mapping[str, str],
    extra: Callable[[str], Extra],
    left_out: dict[str, str],
    *,
    jobs: int | None,
    description: str,
) -> Iterator[tuple[str, Result]]:
    """Yield each name with `work(pixels, extra(name))`. Unusable photos go into `left_out`."""
    tasks = ((path, extra(name)) for name, path in photos.items())
    results = parallel_map(
        partial(_one_photo, work), tasks, jobs=jobs, description=description, total=len(photos)
    )
    for result, name in zip(results, photos, strict=True):
        if isinstance(result, InputError):
            left_out[name] = str(result)
        else:
            yield name, result


def _one_photo(
    work: Callable[[Pixels, Extra], Result], task: tuple[str, Extra]
) -> Result | InputError:
    # Each worker is one core. OpenCV's own threads would only contend with the other workers.
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        return work(read_image(task[0], mode="native"), task[1])
    except InputError as error:
        return error
    finally:
        cv2.setNumThreads(threads)
