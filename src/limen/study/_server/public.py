"""What a browser is told about a study and its trials. Nothing here gives a trial's answer away."""

import hashlib
import json
from typing import Any

from limen.study._design.keys import labelling_keys
from limen.study._design.plan import OPEN, Trial
from limen.study._design.recruiters import link_parameters, needs_id
from limen.study._design.settings import CaptionedQuestion
from limen.study._design.study import Study
from limen.study._storage.store import Store
from limen.trials import CANNOT_TELL, NONE, split_alternatives


def public_settings(store: Store) -> dict[str, Any]:
    """Return what anyone may know before consenting. `design` changes if any of the rest does."""
    study, settings = store.study, store.study.settings
    texts = "id", "version", "paradigm", "title", "consent", "instructions"
    public = {
        **{key: getattr(settings, key) for key in texts},
        **settings.display.model_dump(exclude={"duration_ms"}),
        "pilot": study.pilot,
        "labelling": study.is_labelling,
        "noun": "clip" if any(row.is_clip for row in study.stimuli) else "picture",
        "questions": [_public_question(study, question) for question in study.questions],
        "cannot_tell": settings.answers.cannot_tell,
        "recruiter": settings.recruitment.recruiter,
        "parameters": link_parameters(settings.recruitment),
        "require_id": needs_id(settings.recruitment),
    }
    digest = hashlib.sha256(json.dumps([store.design_id, public]).encode())
    return public | {"design": digest.hexdigest()[:16]}


def _public_question(study: Study, question: CaptionedQuestion) -> dict[str, Any]:
    captions = [] if question.kind == "text" else question.captions or question.choices
    if study.is_labelling:
        keys = labelling_keys(question, study.settings.answers)
    else:
        keys = study.keys_for(len(captions) or study.n_answers)
    return {"text": question.text, "kind": question.kind, "captions": captions, "keys": keys}


def public_trial(study: Study, trial: Trial) -> dict[str, Any]:
    """Return what the runner needs to show a trial, or else that it is still open."""
    if trial.item == OPEN:
        return {"block": trial.block, "open": True}
    public = {"block": trial.block, "duration_ms": trial.duration_ms, "stimuli": len(trial.shown)}
    if trial.question:
        public["question"] = [each.name for each in study.settings.questions].index(trial.question)
    return public


def for_labellers(study: Study) -> dict[str, Any]:
    """Return what only someone with a session may know: the examples, and suggested texts."""
    questions, gone = study.questions, study.withdrawn_stimuli()
    examples = []
    for number, item in enumerate(study.items[each] for each in study.by_role["example"]):
        if item.subject not in gone:
            truths = zip(questions, item.truths or [item.truth], strict=True)
            examples.append({"number": number, "answers": [_caption(*each) for each in truths]})
    suggestions = [question.choices if question.kind == "text" else [] for question in questions]
    return {"examples": examples, "suggestions": suggestions}


def _caption(question: CaptionedQuestion, truth: str) -> str:
    captions = dict(zip(question.choices, question.captions or question.choices, strict=True))
    names = split_alternatives(truth) if question.kind == "several" else [truth]
    return ", ".join(captions.get(name, name) for name in names)


def as_sent(trial: Trial, response: str | None) -> dict[str, Any]:
    """Return a response in the form in which a browser sends it."""
    if trial.text and response != CANNOT_TELL:
        return {"choice": None, "text": response}
    if trial.several and response not in (None, CANNOT_TELL):
        names = [] if response == NONE else split_alternatives(str(response))
        ticked = [place for place, name in enumerate(trial.answers) if name in names]
        return {"choice": None, "ticked": ticked}
    return {"choice": None if response is None else trial.answers.index(response)}
