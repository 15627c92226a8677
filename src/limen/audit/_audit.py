"""Running the matchers and the controls for every label."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from limen.arrays import Floats, Mask, Pixels, Rows
from limen.audit import _attributes, _identity
from limen.audit._attributes import POOLED, Tally, quick_matchers, read_attribute
from limen.audit._matchers import MATCHERS, Matcher
from limen.audit._results import (
    UNTESTED,
    Audit,
    HiddenFinding,
    IdentityDetail,
    KeptFinding,
    ReaderFinding,
    Score,
    strongest,
)
from limen.audit._stand_in import read_as_clear
from limen.audit._subjects import make_subjects
from limen.audit._verdict import (
    AUC_TOLERANCE,
    IDENTITY_TOLERANCE,
    LINE_UP,
    cautious,
    judge,
    judge_kept,
    overall,
    worst_of,
)
from limen.audit._views import Subjects, View, blank_view, view_of_images, view_of_rows
from limen.audit._wording import needs_links, not_tested, weak_recogniser
from limen.errors import InputError
from limen.filters import Label
from limen.parallel import progress

DELIVERED = "delivered files, training images included"
# The share of clear line-ups that any face recogniser in working order gets right.
_WORKING_RECOGNISER = 0.7


@dataclass(frozen=True)
class Evidence:
    """What to audit.

    `hidden` and `kept` hold one view when a single filter is judged, and one for each fold when
    it is cross-fitted. `delivered` adds the final filter's files of its own training images.
    `parts` are kinds of file that must each pass by themselves too. `files` numbers each
    image's file, where several people share one.
    """

    subjects: Subjects
    clear: View
    hidden: Sequence[View]
    kept: Sequence[View]
    delivered: View | None = None
    parts: Mapping[str, "Evidence"] = field(default_factory=dict)
    files: Rows | None = None

    def only(self, rows: Mask) -> "Evidence":
        return Evidence(
            self.subjects.subset(rows),
            self.clear.subset(rows),
            [view.subset(rows) for view in self.hidden],
            [view.subset(rows) for view in self.kept],
            self.delivered and self.delivered.subset(rows),
        )

    def with_extras(
        self,
        extras: Mapping[str, Floats],
        originals: Mapping[str, Floats] | None = None,
        *,
        visible: bool,
    ) -> "Evidence":
        """Add descriptions of the delivered files, and any like them of the `originals`.

        They count towards kept labels only if they are `visible` to a labeller.
        """
        clear = self.clear.joined(view_of_rows(originals or {}))
        more = view_of_rows(extras, clear)
        return replace(
            self,
            clear=clear,
            hidden=[view.joined(more) for view in self.hidden],
            kept=[view.joined(more) if visible else view for view in self.kept],
            delivered=self.delivered and self.delivered.joined(more),
        )


def audit_images(
    clear: Pixels,
    filtered: Pixels,
    *,
    hide: Any,
    keep: Any = None,
    person: pd.Series | None = None,
    matchers: Sequence[Matcher] = (),
    tolerance: float | None = None,
    seed: int = 0,
) -> Audit:
    """Audit two stacks of images, taken before and after any filter.

    The filter must not have been fitted on these images, or the figures will be too kind.

    Parameters
    ----------
    clear, filtered : uint8 array of shape (n, height, width) or (n, height, width, 3)
        The same images, in the same order and of one shape.
    hide : DataFrame or dict of columns
        The labels to hide, n values each: classes or numbers. Values may be missing.
    keep : DataFrame or dict of columns, optional
        The labels that must stay readable.
    person : Series, optional
        Who is shown. A hidden column with this series' name means "hide identity", which needs two
        or more images of each person. By default each image shows a different person.
    matchers : sequence of Matcher
        Further ways to describe the pictures, beside their pixels and edges.
    tolerance : float, optional
        The leak allowed above the baseline: by default 0.05 of AUC, and 0.15 for identity.
    seed : int
        Seeds the folds and the bootstrap.

    Returns
    -------
    Audit

    Examples
    --------
    Forty people, twice each. Turning their pictures into negatives hides nobody.

    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> who = pd.Series(np.arange(80) // 2, name="who")
    >>> looks = rng.integers(0, 230, (40, 8, 8))[who] + rng.integers(0, 25, (80, 8, 8))
    >>> clear = looks.astype(np.uint8)
    >>> audit = audit_images(clear, 255 - clear, hide={"who": who}, person=who)
    >>> audit.verdict, audit.hide["who"].metric, audit.hide["who"].filtered > 0.9
    ('leak', 'one_of_10', True)
    """
    hidden, kept = pd.DataFrame(hide), pd.DataFrame(keep)
    lengths = {len(clear), len(hidden), len(hidden if person is None else person)}
    if clear.shape != filtered.shape or len(lengths | {len(kept) or len(hidden)}) > 1:
        raise InputError("The clear images, filtered images and labels must agree in shape.")
    subjects = make_subjects(kept, hidden, person=person, seed=seed)
    matchers = [*MATCHERS, *matchers]
    if len({matcher.name for matcher in matchers}) < len(matchers):
        raise InputError(f"Matchers need different names: {', '.join(m.name for m in matchers)}.")
    before = view_of_images(clear, matchers)
    after = [view_of_images(filtered, matchers, clear=before)]
    return run_audit(Evidence(subjects, before, after, after), tolerance)


def run_audit(evidence: Evidence, tolerance: float | None) -> Audit:
    """Judge every kept and hidden label."""
    subjects = evidence.subjects
    hide = {
        label.name: worst_of(
            [
                replace(_hidden(label.name, part, tolerance), among=among)
                for among, part in [(None, evidence), *evidence.parts.items()]
            ]
        )
        for label in progress(subjects.hide, "Trying to recover what is hidden")
    }
    keep = {
        label.name: _kept_finding(label, evidence)
        for label in progress(subjects.keep, "Measuring what is kept")
    }
    weak = _weak_recognisers(evidence)
    return Audit(
        verdict=overall(list(hide.values())),
        useful=all(finding.useful for finding in keep.values()),
        keep=keep,
        hide=hide,
        not_tested=not_tested(subjects, has_recogniser=len(evidence.clear.embeddings) > len(weak)),
        warnings=weak,
    )


def audit_shared(
    subjects: Subjects,
    identity: HiddenFinding | None,
    evidence: Evidence | None,
    tolerance: float | None,
) -> Audit:
    """Add, to the finding on who shares each file, those on any other labels in the `evidence`."""
    hide = {} if identity is None else {str(subjects.identity): identity}
    keep = {}
    if evidence is not None:
        for name in (label.name for label in subjects.hide if label.name != subjects.identity):
            hide[name] = _hidden(name, evidence, tolerance)
        # A classifier that had met a file would know its label from the other faces in it.
        files = np.unique(np.asarray(evidence.files), return_inverse=True)[1]
        by_file = replace(evidence, subjects=replace(evidence.subjects, people=files))
        keep = {label.name: _kept_finding(label, by_file) for label in by_file.subjects.keep}
    has_recogniser = identity is not None and any("recogniser" in m for m in identity.matchers)
    gaps = not_tested(subjects, has_recogniser=has_recogniser, shared=True)
    useful = all(finding.useful for finding in keep.values())
    return Audit(overall(list(hide.values())), useful, keep, hide, gaps)


def worse_of(whole: Audit, part: Audit, *, among: str) -> Audit:
    """Return an audit of a release, with the findings on which a `part` of it did worse."""
    hide = dict(whole.hide)
    for name, found in part.hide.items():
        if found.verdict not in ("pass", hide[name].verdict):
            hide[name] = worst_of([hide[name], replace(found, among=among)])
    return replace(whole, verdict=overall(list(hide.values())), hide=hide)


def _weak_recognisers(evidence: Evidence) -> tuple[str, ...]:
    """Call out each recogniser that cannot name people even from their clear pictures."""
    subjects, clear, said = evidence.subjects, evidence.clear, []
    for name, rows in clear.embeddings.items() if subjects.identity else ():
        alone = [View(clear.unseen, {}, embeddings={name: rows})]
        line_up = subjects.line_up(alone)
        records = _identity.name_people(subjects, alone, None, line_up).values()
        rate = strongest(record.score(subjects) for record in records).value
        if rate < _WORKING_RECOGNISER:
            said.append(weak_recogniser(name, rate, line_up))
    return tuple(said)


def quick_score(label: Label, subjects: Subjects, views: Sequence[View]) -> Score:
    """Return the strongest of the cheaper informed matchers, for controls and comparisons."""
    if label.name == subjects.identity:
        line_up = subjects.line_up(views)
        records = _identity.name_people(subjects, views, None, line_up)
        scores = [record.score(subjects) for record in records.values()]
    else:
        kept = any(label is other for other in subjects.keep)
        tallies = read_attribute(label, subjects, views, quick_matchers, learn_from_seen=kept)
        scores = [tally.score(either_way=not kept) for tally in tallies.values()]
    return strongest(scores)


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < 1:
        raise InputError(f"The tolerance must be from 0 to below 1, not {tolerance}.")


def floor_and_tolerance(
    label: Label, subjects: Subjects, views: Sequence[View], tolerance: float | None
) -> tuple[float, float]:
    """Return what the kept labels alone give away of a hidden label, and the allowance above it."""
    check_tolerance(tolerance)
    if label.name == subjects.identity:
        line_up = subjects.line_up(views)
        allowed = IDENTITY_TOLERANCE if tolerance is None else tolerance
        return _identity.identity_floor(subjects, line_up), allowed
    allowed = AUC_TOLERANCE if tolerance is None else tolerance
    return _attributes.link_with_kept(label, subjects).floor, allowed


def _kept_finding(label: Label, evidence: Evidence) -> KeptFinding:
    subjects, views = evidence.subjects, evidence.kept
    tested = np.any([view.unseen for view in views], axis=0) & label.known
    n_people = len(np.unique(subjects.people[tested]))

    def shown(version: View) -> list[View]:
        """Return a version's views on the same folds, with only what a labeller is shown."""
        own = {name: rows for name, rows in version.own.items() if name in views[0].own}
        return [replace(version, own=own, unseen=view.unseen) for view in views]

    def borne_out(scores: Sequence[Score]) -> Score:
        return cautious(min(scores, key=lambda score: score.value), n_people)

    # Cross-fitted filters stand in for the delivered one, and cannot speak for more than it shows.
    versions = [views, shown(evidence.delivered)] if evidence.delivered and views[1:] else [views]
    clear = quick_score(label, subjects, shown(evidence.clear))
    filtered = borne_out([quick_score(label, subjects, version) for version in versions])
    before, *after = read_as_clear(
        label, subjects, evidence.clear, [shown(evidence.clear), *versions]
    )
    read = borne_out([reading.auc for reading in after])
    legible = judge_kept(read, before.auc.value)
    # A reader that fails on clear pictures says nothing by failing on filtered ones.
    fails_anyway = legible == "lost" and not cautious(before.auc, n_people).interval[0] > 0.55
    own_scores = [_attributes.own_score(label, subjects, version) for version in versions]
    outcome = judge_kept(filtered, clear.value)
    return KeptFinding(
        metric="auc",
        chance=0.5,
        clear=clear.value,
        filtered=filtered.value,
        interval=filtered.interval,
        n_images=int(tested.sum()),
        own_score=min((score for score in own_scores if score is not None), default=None),
        outcome=outcome,
        reader=ReaderFinding(
            before.auc.value,
            read.value,
            read.interval,
            before.accuracy,
            min(reading.accuracy for reading in after),
            None if legible == "inconclusive" or fails_anyway else legible == "kept",
        ),
    )


def _hidden(name: str, evidence: Evidence, tolerance: float | None) -> HiddenFinding:
    subjects = evidence.subjects
    label = next(label for label in subjects.hide if label.name == name)
    is_identity = name == subjects.identity
    usable = _identity.sides_of(subjects) >= 0 if is_identity and len(label.values) else label.known
    n_people = len(np.unique(subjects.people[usable]))
    if n_people >= 2 and len(np.unique(label.values[label.known])) >= 2:
        return (_identity_finding if is_identity else _hidden_finding)(label, evidence, tolerance)
    chance, usual = (1 / LINE_UP, IDENTITY_TOLERANCE) if is_identity else (0.5, AUC_TOLERANCE)
    return judge(
        {},
        metric=f"one_of_{LINE_UP}" if is_identity else "auc",
        clear=UNTESTED,
        blank=UNTESTED,
        chance=chance,
        floor=chance,
        tolerance=usual if tolerance is None else tolerance,
        n_people=n_people,
    )


def _controls(label: Label, evidence: Evidence, tolerance: float | None) -> dict[str, Any]:
    subjects, views = evidence.subjects, evidence.hidden
    floor, allowed = floor_and_tolerance(label, subjects, views, tolerance)
    return {
        "clear": quick_score(label, subjects, [evidence.clear.on(v.unseen) for v in views]),
        "blank": quick_score(label, subjects, [blank_view(subjects, v.unseen) for v in views]),
        "floor": floor,
        "tolerance": allowed,
    }


def _condensed(scores: Mapping[str, Score], delivered: Mapping[str, Score]) -> dict[str, Score]:
    """List single images' matchers one by one, and the other kinds by their strongest."""
    kinds = defaultdict(list)
    for name, score in scores.items():
        kinds[POOLED if name.endswith(POOLED) else name].append(score)
    for name, score in delivered.items() if scores else ():
        kinds[f"{DELIVERED}, {POOLED}" if needs_links(name) else DELIVERED].append(score)
    return {name: strongest(alike) for name, alike in kinds.items()}


def _hidden_finding(label: Label, evidence: Evidence, tolerance: float | None) -> HiddenFinding:
    subjects, matchers = evidence.subjects, _attributes.all_matchers(evidence.clear)
    controls = _controls(label, evidence, tolerance)
    tallies = read_attribute(label, subjects, evidence.hidden, matchers)
    final = [evidence.delivered] if evidence.delivered and len(evidence.hidden) > 1 else []
    # On a filter's own training images, cross-validation falls under 0.5 with no leak at all.
    delivered = {n: t.score() for n, t in read_attribute(label, subjects, final, matchers).items()}
    tested = np.any([view.unseen for view in evidence.hidden], axis=0) & label.known
    found = judge(
        _condensed({name: t.score(either_way=True) for name, t in tallies.items()}, delivered),
        metric="auc",
        chance=0.5,
        n_people=len(np.unique(subjects.people[tested])),
        leaking_class=_leaking_class(
            label, subjects, list(tallies.values()), controls["tolerance"]
        ),
        **controls,
    )
    link = _attributes.link_with_kept(label, subjects)
    if count := _attributes.labels_to_settle(found, link, int(label.known.sum())):
        settled: dict[str, Any] = {"more_people": None, "more_labels": count}
        return replace(found, verdict="inconclusive", cause="too few labels", **settled)
    return found


def _leaking_class(
    label: Label, subjects: Subjects, tallies: Sequence[Tally], tolerance: float
) -> str | None:
    """Name a class that plainly shows through, which an average over many classes could hide."""
    _, names = _attributes.targets_of(label)
    if len(names) == 1 or not tallies:
        return None
    floors = _attributes.link_with_kept(label, subjects).floors
    lows = [tally.draws[0] - 3.5 * tally.draws[1:].std(axis=0) for tally in tallies]
    excess = np.max(lows, axis=0) - floors - tolerance
    members = [len(np.unique(subjects.people[t > 0])) for t in _attributes.targets_of(label)[0].T]
    excess[np.array(members) < 20] = 0  # A bootstrap says little about a handful of people.
    return names[int(excess.argmax())] if excess.max() > 0 else None


def _identity_finding(label: Label, evidence: Evidence, tolerance: float | None) -> HiddenFinding:
    subjects, views, clear = evidence.subjects, evidence.hidden, evidence.clear
    controls = _controls(label, evidence, tolerance)
    line_up = subjects.line_up(views)
    described = {"metric": f"one_of_{line_up}", "chance": 1 / line_up, **controls}
    if not (records := _identity.name_people(subjects, views, clear, line_up)):
        return judge({}, n_people=0, **described)
    scores = {name: record.score(subjects) for name, record in records.items()}
    final = [evidence.delivered] if evidence.delivered else []
    delivered = _identity.name_people(subjects, final, clear, line_up)
    same_photo = _identity.match_same_photo(subjects, final or views, clear, line_up)
    best = records[max(scores, key=lambda name: scores[name].value)]
    tested, found = best.per_person()
    _, rank_1, rank_5, linkage = found.mean(axis=0)
    sizes = np.array(best.gallery_sizes)
    return judge(
        _condensed(scores, {name: record.score(subjects) for name, record in delivered.items()}),
        n_people=len(tested),
        small_line_ups=line_up < LINE_UP,
        identity=IdentityDetail(
            gallery_size=round(sizes.mean()),
            rank_1=rank_1,
            rank_1_chance=len(sizes) / sizes.sum(),
            rank_5=rank_5,
            rank_5_chance=np.minimum(5, sizes).sum() / sizes.sum(),
            linkage_auc=linkage,
            same_photo=strongest(record.score(subjects) for record in same_photo.values()),
            same_photo_knows_filter="informed" in same_photo,
        ),
        **described,
    )
