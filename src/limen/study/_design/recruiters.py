"""Recruiters: what each puts in a participant's link, and what it expects back."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from limen.study._design.settings import Recruitment

_log = logging.getLogger(__name__)

_PROLIFIC_RETURN = "https://app.prolific.com/submissions/complete?cc="
# These arrive as they are when the researcher tries the link.
_PLACEHOLDER = re.compile(r"\{\{?%.*|%?SURVEY_CODE%?", re.DOTALL)


@dataclass(frozen=True)
class Recruiter:
    """A link's parameters for the person, the study and the sitting, and their placeholders."""

    parameters: tuple[str, str, str]
    placeholders: tuple[str, ...] = ()
    gives_ids: bool = True


_PROLIFIC = "PROLIFIC_PID", "STUDY_ID", "SESSION_ID"
RECRUITERS = {
    "": Recruiter(_PROLIFIC, gives_ids=False),
    "prolific": Recruiter(_PROLIFIC, tuple(f"{{{{%{name}%}}}}" for name in _PROLIFIC)),
    "sona": Recruiter(("id", "", ""), ("%SURVEY_CODE%",)),
    "lab": Recruiter(("", "", ""), gives_ids=False),
}


def link_parameters(recruitment: Recruitment) -> dict[str, str]:
    """Return the parameter of the link for each of a session's three ids."""
    person, study, session = RECRUITERS[recruitment.recruiter].parameters
    # The first release wrote Prolific's into every study file, whatever its recruiter.
    if recruitment.id_parameter not in ("", _PROLIFIC[0]):
        person = recruitment.id_parameter
    return {"recruiter_id": person, "recruiter_study": study, "recruiter_session": session}


def link_query(recruitment: Recruitment) -> str:
    """Return what the researcher adds to the study's address when giving it to the recruiter."""
    placeholders = RECRUITERS[recruitment.recruiter].placeholders
    pairs = zip(link_parameters(recruitment).values(), placeholders, strict=False)
    query = "&".join(f"{quote(name)}={value}" for name, value in pairs)
    return f"?{query}" if query else ""


def needs_id(recruitment: Recruitment) -> bool:
    return recruitment.require_id or RECRUITERS[recruitment.recruiter].gives_ids


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text))


def without_mturk(document: dict[str, Any]) -> dict[str, Any]:
    """Read a study that recruited on Mechanical Turk as one whose link holds a `workerId`."""
    stated = document.get("recruitment")
    if not isinstance(stated, dict) or str(stated.get("recruiter")).strip().lower() != "mturk":
        return document
    _log.warning("Mechanical Turk has closed. Choose another recruitment.recruiter in study.toml.")
    kept = {key: value for key, value in stated.items() if key != "origins"}
    person = stated.get("id_parameter") or "workerId"
    plain = {"recruiter": "", "id_parameter": person, "require_id": True}
    return document | {"recruitment": kept | plain}


def return_address(recruitment: Recruitment, recruiter_id: str | None) -> str:
    """Return where someone who has finished goes to be paid or credited, if anywhere."""
    if recruitment.recruiter == "prolific" and not recruitment.redirect:
        return _PROLIFIC_RETURN + quote(recruitment.completion_code, safe="")
    if recruitment.recruiter != "sona":
        return recruitment.redirect
    address = urlsplit(recruitment.redirect)
    query = dict(parse_qsl(address.query, keep_blank_values=True))
    return address._replace(query=urlencode(query | {"survey_code": recruiter_id or ""})).geturl()


def recruitment_mistakes(recruitment: Recruitment) -> Iterator[str]:
    """Check that everyone who finishes can be paid or credited."""
    name, redirect = recruitment.recruiter, recruitment.redirect
    if name == "prolific" and not (recruitment.completion_code or redirect):
        yield "recruitment.completion_code: give the code that Prolific shows for this study."
    if name == "sona" and not {"experiment_id", "credit_token"} <= set(
        dict(parse_qsl(urlsplit(redirect).query))
    ):
        yield (
            "recruitment.redirect: give SONA's client-side completion URL, "
            "which holds experiment_id and credit_token."
        )
    if name == "lab" and redirect:
        yield "recruitment.redirect: with the recruiter 'lab', nobody is sent elsewhere."
