"""A human proof in plain sentences."""

from limen.audit._people import POWER, PeopleFinding, Plan, chance_of_passing, questions_needed
from limen.audit._results import Score

CONSENT = (
    "These studies show clear faces to their participants. Use them only for people who consented "
    "to that, or else use stand-ins (--stand-ins). Keep the folder as private as the originals."
)
OWN_PICTURES = (
    "People judged released pictures that the filter may have been fitted on, which flatters it. "
    "Stand-ins avoid that."
)
STAND_INS = "People judged stand-ins, passed through this filter, and not the released pictures."
STRANGERS = "Observers who know the people shown, or who practise with feedback."


def subject(plan: Plan) -> str:
    """Name what a study asks about."""
    if plan.asked is None:
        return "identity, from the very same photo" if plan.same_photo else "identity"
    return f"'{plan.label}' ({plan.asked})"


def _share(score: Score) -> str:
    return f"{score.value:.0%} ({score.interval[0]:.0%} to {score.interval[1]:.0%})"


def need_sentence(plan: Plan, participants: int) -> str:
    """Say what a study will take, and whether it can settle anything."""
    kind = "line-ups" if plan.asked is None else "pairs"
    said = (
        f"{plan.name}: {plan.questions:,} {kind} × {plan.judgments} = "
        f"{plan.questions * plan.judgments:,} judgments, from {participants:,} participants."
    )
    power = float(chance_of_passing(plan.questions, plan.alternatives, plan.tolerance))
    if plan.role == "keep" or power >= POWER:
        return said
    needed = questions_needed(plan.alternatives, plan.tolerance)
    remedy = "a larger --tolerance"
    if needed is not None:
        people = needed * (1 if plan.asked is None else 2)
        remedy = (
            f"{needed:,} {kind} ({needed * plan.judgments:,} judgments, on pictures of "
            f"{people:,} people), or {remedy}"
        )
    return (
        f"{said} That can show a leak, but even a perfect filter would pass the limit of "
        f"{plan.limit:.0%} in {power:.0%} of such studies. To settle it takes {remedy}."
    )


def people_sentence(finding: PeopleFinding) -> str:
    plan, crowd, clear, best = finding.plan, finding.crowd, finding.clear, finding.best
    about = subject(plan)
    if best is None:
        return f"No person has yet taken the study of {about}."
    limit = f"against a limit of {plan.limit:.0%}"
    if finding.cause == "best observer":
        found = (
            f"one observer of {best.among} was right {_share(Score(best.accuracy, best.interval))} "
            f"of the time, {limit}"
        )
        if finding.outcome == "leak":
            return f"A person can recover {about}: {found}."
        return f"It is not settled whether a person can recover {about}: {found}, which beats luck."
    if finding.cause == "clear control" and clear is not None:
        return (
            f"The study of {about} proves nothing: people were not reliably right even with clear "
            f"pictures, at {_share(clear)}."
        )
    if finding.cause == "too few answers" or crowd is None:
        return (
            f"The study of {about} is not finished: it has {finding.judgments:,} of "
            f"{plan.questions * plan.judgments:,} judgments from people who passed the controls."
        )
    found = f"the crowd was right {_share(crowd)} of the time"
    if plan.role == "keep" and clear is not None:
        opening = {"kept": "People can read", "lost": "People cannot read"}.get(
            finding.outcome, "It is not settled whether people can read"
        )
        return f"{opening} {about}: {found}, against {clear.value:.0%} with clear pictures."
    if plan.either_way:
        limit = f"against limits of {1 - plan.limit:.0%} and {plan.limit:.0%}"
    opening = {"leak": "People can recover", "pass": "People stayed within the limit for"}.get(
        finding.outcome, "It is not settled whether people can recover"
    )
    said = f"{opening} {about}: {found}, {limit}."
    if plan.role == "extra":
        return f"{said} Identity was not named as hidden, so this is not in the verdict."
    return said
