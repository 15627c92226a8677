"""Answers that can be changed, the consent that each person gave, and who has ever finished."""

import time

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("trials", sa.Column("revision", sa.Integer, nullable=False, server_default="0"))
    op.add_column("sessions", sa.Column("consent", sa.Text))
    op.add_column("sessions", sa.Column("finished", sa.Double))
    op.create_table(
        "consents",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.execute("UPDATE sessions SET finished = seen WHERE state = 'finished'")
    # The time that the server was down for the upgrade is nobody's silence.
    resume = sa.text("UPDATE sessions SET seen = :now WHERE state = 'active'")
    op.execute(resume.bindparams(now=time.time()))
