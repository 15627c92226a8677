"""Recording a design, so that answers to different designs are never mixed."""

import random

import sqlalchemy as sa

from limen.errors import InputError
from limen.study._design.settings import changed_keys
from limen.study._design.study import CATCH_STRATUM, STUDY_FILE, Study
from limen.study._storage.database import Database
from limen.study._storage.demand import retarget
from limen.study._storage.schema import designs, items, metadata, sessions, trials


def register_design(database: Database, study: Study, *, observer_kind: str = "human") -> int:
    """Return the id of the study's design, which is refused if it changed after answers came."""
    settings, identity = study.settings, study.identity
    this_version = (designs.c.version == settings.version) & (designs.c.pilot == study.pilot)
    with database.writing() as connection:
        _try_writing(connection)
        kinds = set(connection.scalars(sa.select(designs.c.observer_kind)))
        if kinds - {observer_kind}:
            raise InputError(f"{database.name}: simulated and real observers are never mixed.")
        query = sa.select(designs.c.id, designs.c.identity).where(this_version).with_for_update()
        if known := connection.execute(query).first():
            changed = changed_keys(known.identity, identity)
            if not changed:
                _record_collection(connection, known.id, study)
                return int(known.id)
            if has_answers(connection, sessions.c.design_id == known.id):
                newest = connection.scalar(sa.select(sa.func.max(designs.c.version))) or 0
                raise InputError(
                    f"{study.folder / STUDY_FILE}: the design has changed since answers arrived "
                    f"({', '.join(changed)}). Undo that, or set version = {newest + 1} to collect "
                    "the new design's answers apart from the old."
                )
            connection.execute(sa.delete(designs).where(this_version))
        row = {
            "study": settings.id,
            "version": settings.version,
            "pilot": study.pilot,
            "observer_kind": observer_kind,
            "identity": identity,
            "conditions": study.conditions,
        }
        design_id = connection.execute(sa.insert(designs).returning(designs.c.id), row).scalar_one()
        lots = random.Random(0)
        rows = [
            {
                "design_id": design_id,
                "number": number,
                "stratum": CATCH_STRATUM if item.role == "catch" else item.stratum,
                "claims": 0,
                "lot": lots.getrandbits(31),
            }
            for number, item in enumerate(study.items)
            if item.role in ("main", "catch")
        ]
        connection.execute(sa.insert(items), rows)
        _record_collection(connection, design_id, study)
    return int(design_id)


def _try_writing(connection: sa.Connection) -> None:
    """Fail now, and not at the first participant, if a table cannot be written. Change nothing."""
    for table in metadata.sorted_tables:
        *_, column = table.c
        connection.execute(sa.insert(table).from_select([column], sa.select(column).limit(0)))
        connection.execute(sa.update(table).where(sa.false()).values({column: column}))


def _record_collection(connection: sa.Connection, design_id: int, study: Study) -> None:
    """How much to collect is no part of the design, and may change between two starts."""
    this, collection = designs.c.id == design_id, study.settings.collection
    if connection.scalar(sa.select(designs.c.collection).where(this)) != collection.model_dump():
        lead = collection.lead or designs.c.stop_lead
        update = sa.update(designs).where(this)
        connection.execute(update.values(collection=collection.model_dump(), stop_lead=lead))
        retarget(connection, design_id, None)


def has_answers(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> bool:
    """Tell whether any session that meets the conditions has answered a trial."""
    answered = sa.select(trials.c.trial).join(sessions).where(*conditions).limit(1)
    return connection.execute(answered).first() is not None
