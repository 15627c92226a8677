"""How many more judgments each item needs, and which items a newcomer is therefore given."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Set
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from limen.measure import StoppingRule
from limen.study._design.plan import MOST_LEVELS, Claim, choose_claims
from limen.study._design.settings import Collection as CollectionSettings
from limen.study._design.study import CATCH_STRATUM, Study
from limen.study._storage.schema import designs, items, sessions, trials
from limen.trials import CANNOT_TELL, split_alternatives

_FEWEST_TO_GIVE_UP = 3
_IS_SHORT = items.c.claims < items.c.target
_SET_TARGET = (
    sa.update(items)
    .where(items.c.design_id == sa.bindparam("design"), items.c.number == sa.bindparam("item"))
    .values(target=sa.bindparam("new_target"))
)


class Standing(NamedTuple):
    """An item's usable `judgments`, and the fewest `further` ones that could complete it.

    Of several questions, the one that is furthest behind counts. A question is `given_up` when
    as many people cannot tell as judgments are wanted, and at least three.
    """

    judgments: int
    further: int
    given_up: bool = False


def rule_of(collection: CollectionSettings) -> StoppingRule:
    return StoppingRule(collection.judgments, collection.lead)


def stored_collection(design: Any) -> CollectionSettings:
    """Return the settings under which a row of `designs` was last served."""
    return CollectionSettings(**design.collection or {})


def standings(
    connection: sa.Connection, design_id: int, *conditions: sa.ColumnElement[bool]
) -> dict[int, Standing]:
    """Return the standing of each item with a well-timed main answer that meets the conditions."""
    design = connection.execute(
        sa.select(designs.c.identity, designs.c.collection).where(designs.c.id == design_id)
    ).one()
    rule = rule_of(stored_collection(design))
    questions = {each["name"]: each for each in design.identity.get("questions", [])} or {None: {}}
    keys = trials.c.item, trials.c.question, trials.c.response
    query = (
        sa.select(*keys, sa.func.count())
        .select_from(trials.join(sessions))
        .where(sessions.c.design_id == design_id, trials.c.phase == "main", *conditions)
        .where(trials.c.timing_ok, trials.c.response.is_not(None))
        .group_by(*keys)
    )
    votes: dict[int, dict[str | None, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for item, question, response, count in connection.execute(query):
        votes[item][question][response] = count
    found = {}
    for item, by_question in votes.items():
        each = [_standing(rule, by_question[name], asked) for name, asked in questions.items()]
        judgments, further, given_up = zip(*each, strict=True)
        found[item] = Standing(min(judgments), max(further), any(given_up))
    return found


def _standing(rule: StoppingRule, votes: Counter[str], question: Mapping[str, Any]) -> Standing:
    unsure, total = votes.pop(CANNOT_TELL, 0), votes.total()
    further = rule.further(votes.values())
    if question.get("kind") == "several":
        # Each choice is a question of yes or no.
        ticks = Counter(name for cell in votes.elements() for name in split_alternatives(cell))
        further = max(rule.further([ticks[c], total - ticks[c]]) for c in question["choices"])
    if further and unsure >= max(rule.most, _FEWEST_TO_GIVE_UP):
        return Standing(total, 0, given_up=True)
    return Standing(total, further)


def retarget(connection: sa.Connection, design_id: int, numbers: Collection[int] | None) -> None:
    """Set the `target` of these items, or of all, from the sessions that have ended.

    The design must be locked. An active session's claim stands for a judgment still to come.
    """
    this = designs.c.id == design_id
    design = connection.execute(sa.select(designs.c.collection).where(this)).one()
    unjudged = Standing(0, rule_of(stored_collection(design)).further([]))
    ended = [sessions.c.state != "active"]
    if numbers is None:
        reset = sa.update(items).where(items.c.design_id == design_id)
        connection.execute(reset.values(target=unjudged.further))
    else:
        ended.append(trials.c.item.in_(numbers))
    claims = (
        sa.select(trials.c.item, sa.func.count(trials.c.session_id.distinct()))
        .select_from(trials.join(sessions))
        .where(sessions.c.design_id == design_id, trials.c.phase == "main", *ended)
        .where(trials.c.response.is_not(None))
        .group_by(trials.c.item)
    )
    spent = Counter(dict(connection.execute(claims).all()))
    known = standings(connection, design_id, *ended)
    rows = [
        {"design": design_id, "item": n, "new_target": spent[n] + known.get(n, unjudged).further}
        for n in (spent if numbers is None else numbers)
    ]
    if rows:
        connection.execute(_SET_TARGET, rows)


def is_wanting(connection: sa.Connection, study: Study, design_id: int) -> bool:
    """Tell whether the study needs more than what is in or under way."""
    if study.staircases:
        counted = sessions.c.design_id == design_id, sessions.c.state != "abandoned"
        taken = connection.execute(sa.select(sa.func.count()).where(*counted)).scalar_one()
        return bool(taken < study.settings.collection.participants)
    wanted = items.c.stratum != CATCH_STRATUM, _IS_SHORT
    return bool(_least_claimed(connection, design_id, 1, study.withdrawn_items(), *wanted))


def most_needed(
    connection: sa.Connection, study: Study, design_id: int, met: Set[int] = frozenset()
) -> list[Claim]:
    """Return a session's items: those short of their target, and the least shown of them first.

    Others fill the session up, unless the study stops early and there is anything else to ask.
    A labeller who asks for more has `met` some items, and gets only new ones that are short.
    """
    claims, barred = list[Claim](), met | study.withdrawn_items()
    seen = {study.distinct_value(item) for item in met}
    for stratum, quota in study.quotas.items():
        room = (quota + len(met)) * MOST_LEVELS if study.settings.trials.distinct else quota
        within = items.c.stratum == stratum
        if stratum == CATCH_STRATUM:
            queue = _least_claimed(connection, design_id, room, barred, within)
        else:
            queue = _least_claimed(connection, design_id, room, barred, within, _IS_SHORT)
            if len(queue) < room and not met and not (queue and study.settings.collection.lead):
                spare = room - len(queue)
                queue += _least_claimed(connection, design_id, spare, barred, within, ~_IS_SHORT)
        claims += choose_claims(study, stratum, queue, seen)
    return claims


def _least_claimed(
    connection: sa.Connection,
    design_id: int,
    count: int,
    barred: Set[int],
    *conditions: sa.ColumnElement[bool],
) -> list[Claim]:
    query = (
        sa.select(items.c.number, items.c.claims)
        .where(items.c.design_id == design_id, *conditions)
        .order_by(items.c.claims, items.c.lot)
        .limit(count + len(barred))
    )
    found = map(Claim._make, connection.execute(query).all())
    return list(islice((claim for claim in found if claim.item not in barred), count))
