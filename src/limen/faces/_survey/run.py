"""Surveying many files on many workers, a person at a time."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby, islice
from typing import TypeVar

import numpy as np

from limen.errors import InputError, MissingExtraError
from limen.faces._survey.filing import Surveyed
from limen.faces._survey.surveyor import Surveyor
from limen.faces._survey.tracks import Survey
from limen.faces._survey.whose import Answer, Owner, owners
from limen.faces._survey.windows import Span, cut_windows, overlaps, sample_windows
from limen.io import can_seek, is_video
from limen.parallel import batched, parallel_map

Result = TypeVar("Result")
Task = tuple[str, list[Span]]  # A file, and the spans to read in one pass; none for a photo.

_PHOTOS_A_BATCH = 8
# Threads often wait for each other, but processes take seconds to start.
_SECONDS_FOR_THREADS = 20
# Of a video from which few spans are read, single moments are read too, to learn who is in it.
_PROBES, _PROBE_S = 3, 0.05
_NOTHING = Survey((), np.empty(0), np.empty(0), [])


def survey(
    surveyor: Surveyor,
    names: Sequence[str],
    *,
    people: Mapping[str, str] | None = None,
    answers: Sequence[Answer] = (),
    spans: Mapping[str, Sequence[Span]] | None = None,
    jobs: int | None = None,
) -> Iterator[Surveyed]:
    """Yield the faces in each file, and whose they are. A person's files come together.

    `people` says whose each file is. A video that it does not name is of one unnamed person, and
    every face of such a photo is taken. `spans` limits what is read of the videos that it names.
    """
    surveyor.fetch_networks()
    person_of = {name: (people or {}).get(name, "") for name in names}
    ordered = sorted(names, key=person_of.__getitem__)
    lengths = video_lengths(surveyor, ordered, jobs)
    wanted = {
        name: list((spans or {}).get(name, [(0.0, length)]))
        for name, length in lengths.items()
        if not isinstance(length, InputError)
    }
    surveys = _surveys(surveyor, ordered, lengths, wanted, jobs)
    for _, own in groupby(ordered, lambda name: person_of[name] or (name,)):
        found = {name: next(surveys) for name in own}
        person = person_of[next(iter(found))]
        sound = {name: each for name, each in found.items() if isinstance(each, Survey)}
        whose = owners(sound, person, [answer for answer in answers if answer.image in sound])
        for name, each in found.items():
            if isinstance(each, InputError):
                yield Surveyed(name, person, _NOTHING, error=str(each))
                continue
            if _needs_no_choice(surveyor, name, each, person):
                count = len(each.tracks)
                whose[name] = [Owner(n if each.is_photo else 0, person) for n in range(count)]
            is_sampled, error = name in (spans or {}), ""
            if not each.tracks and not is_sampled:
                error = f"{surveyor.path(name)}: no face was found."
            yield Surveyed(name, person, each, whose[name], wanted.get(name, []), error, is_sampled)
    next(surveys, None)  # Which ends the progress bar.


def sample_spans(
    surveyor: Surveyor,
    names: Sequence[str],
    people: Mapping[str, str],
    count: int,
    window_s: float,
    taken: Mapping[str, Sequence[Span]] | None = None,
    jobs: int | None = None,
) -> dict[str, list[Span]]:
    """Return `count` windows of each person's videos for `survey`, with those that are `taken`."""
    if count < 1:
        raise InputError(f"--sample must be at least 1, not {count}.")
    by_person: dict[object, dict[str, float]] = {}
    for name, length in video_lengths(surveyor, names, jobs).items():
        if not isinstance(length, InputError):
            by_person.setdefault(people.get(name) or (name,), {})[name] = length
    chosen = (sample_windows(own, window_s, count, taken or {}) for own in by_person.values())
    return {name: windows for own in chosen for name, windows in own.items()}


def video_lengths(
    surveyor: Surveyor, names: Sequence[str], jobs: int | None
) -> dict[str, float | InputError]:
    """Return the length of each video among `names`, or why it cannot be read."""
    videos, work = list(filter(is_video, names)), partial(_attempt, surveyor.length)
    doing = "Opening videos" if len(videos) > 1 else None
    found = parallel_map(work, videos, jobs=jobs, description=doing, threads=True)
    return {name: length for length, name in zip(found, videos, strict=True)}


def _needs_no_choice(surveyor: Surveyor, name: str, found: Survey, person: str) -> bool:
    """Tell whether a file is a photo of nobody in particular, or the user placed its one face."""
    if found.is_photo and not person:
        return True
    if surveyor.given is None or name not in surveyor.given:
        return False
    frames = surveyor.given[name][:, 0]
    return len(np.unique(frames)) == len(frames)


def _surveys(
    surveyor: Surveyor,
    names: Sequence[str],
    lengths: Mapping[str, float | InputError],
    wanted: Mapping[str, list[Span]],
    jobs: int | None,
) -> Iterator[Survey | InputError]:
    """Yield each file's survey, or why there is none. Workers share the parts of a long video."""
    tasks: dict[str, list[Task]] = {name: [(name, [])] for name in names if name not in lengths}
    for name, length in lengths.items():
        if not isinstance(length, InputError):
            tasks[name] = _video_tasks(surveyor, name, length, wanted[name])
    batches: list[list[Task]] = []
    every = chain.from_iterable(tasks.get(name, ()) for name in names)
    for of_video, run in groupby(every, lambda task: bool(task[1])):
        batches += batched(run, 1 if of_video else _PHOTOS_A_BATCH)
    seconds = sum(min(end - start, 1e9) for own in wanted.values() for start, end in own)
    most_photos = math.inf if surveyor.finder is None else surveyor.finder.photos_for_threads
    threads = seconds <= _SECONDS_FOR_THREADS and len(names) - len(lengths) <= most_photos
    doing = "Reading faces" if surveyor.reads else "Finding faces"
    done = parallel_map(
        partial(_do, surveyor),
        batches,
        jobs=jobs,
        description=doing if len(batches) > 1 else None,
        threads=threads,
    )
    results = chain.from_iterable(done)
    for name in names:
        parts = [lengths.get(name), *islice(results, len(tasks.get(name, ())))]
        if errors := [part for part in parts if isinstance(part, InputError)]:
            yield errors[0]
        else:
            yield Survey.of_parts([_NOTHING, *(part for part in parts if isinstance(part, Survey))])
    next(results, None)


def _video_tasks(surveyor: Surveyor, name: str, length: float, spans: list[Span]) -> list[Task]:
    parts = [
        part
        for start, end in spans
        if start < length
        for part in _parts(start, min(end, length), surveyor.part_s)
    ]
    if 0 < len(parts) <= _PROBES and surveyor.finder is not None:
        probes = [(time, time + _PROBE_S) for time in np.arange(_PROBES) * length / _PROBES]
        parts = sorted(parts + [probe for probe in probes if not overlaps(probe, parts)])
    if len(parts) > 1 and surveyor.given is None and can_seek(surveyor.path(name)):
        return [(name, [part]) for part in parts]
    return [(name, parts)] if parts else []


def _parts(start_s: float, end_s: float, part_s: float) -> list[Span]:
    return [(start_s, end_s)] if end_s - start_s <= part_s else cut_windows(start_s, end_s, part_s)


def _do(surveyor: Surveyor, batch: list[Task]) -> list[Survey | InputError]:
    def one(task: Task) -> Survey:
        name, spans = task
        return Survey.of_parts(surveyor.parts(name, spans)) if spans else surveyor.photo(name)

    return [_attempt(one, task) for task in batch]


def _attempt(function: Callable[..., Result], argument: object) -> Result | InputError:
    try:
        return function(argument)
    except MissingExtraError:
        raise
    except InputError as error:
        return error
