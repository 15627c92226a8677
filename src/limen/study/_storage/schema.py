"""The tables of a study's database. A change here needs a new file in `migrations/versions`."""

import sqlalchemy as sa

metadata = sa.MetaData()

designs = sa.Table(
    "designs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("study", sa.Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("pilot", sa.Boolean, nullable=False),
    sa.Column("observer_kind", sa.Text, nullable=False),
    sa.Column("identity", sa.JSON, nullable=False),
    # Each image's condition columns, so that an export does not depend on today's folder.
    sa.Column("conditions", sa.JSON, nullable=False),
    # The settings of [collection] when it was last served, and the last `lead` that was not 0.
    sa.Column("collection", sa.JSON),
    sa.Column("stop_lead", sa.Integer),
    sa.UniqueConstraint("version", "pilot", name="designs_version"),
    sqlite_autoincrement=True,
)

# `claims` counts the sessions that answered about an item, and the live ones that have yet to.
# The item is wanted until they reach its `target`, which follows from what the answers were.
items = sa.Table(
    "items",
    metadata,
    sa.Column("design_id", sa.ForeignKey("designs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("stratum", sa.Integer, nullable=False),
    sa.Column("claims", sa.Integer, nullable=False),
    sa.Column("lot", sa.Integer, nullable=False),
    sa.Column("target", sa.Integer, nullable=False, server_default="0"),
    sa.Index("items_least_claimed", "design_id", "stratum", "claims", "lot", "number"),
)

# Each text that someone agreed to. `sessions.consent` holds its digest.
consents = sa.Table(
    "consents",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
)

# `state` is active, abandoned or finished. Times are seconds since 1970. `finished` is when the
# person first finished, and stays if they ask for more.
sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("design_id", sa.ForeignKey("designs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("token_hash", sa.Text, nullable=False),
    sa.Column("observer", sa.Text, nullable=False),
    sa.Column("recruiter_id", sa.Text),
    sa.Column("recruiter_study", sa.Text),
    sa.Column("recruiter_session", sa.Text),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("started", sa.Double, nullable=False),
    sa.Column("seen", sa.Double, nullable=False),
    sa.Column("score", sa.Double),
    sa.Column("consent", sa.Text),
    sa.Column("finished", sa.Double),
    sa.UniqueConstraint("token_hash", name="sessions_token"),
    sa.UniqueConstraint("observer", name="sessions_observer"),
    sa.UniqueConstraint("design_id", "recruiter_id", name="sessions_recruiter"),
    sa.Index("sessions_state", "design_id", "state", "started"),
    sqlite_autoincrement=True,
)

# Apart from `sessions`, whose rows are rewritten with every answer.
plans = sa.Table(
    "plans",
    metadata,
    sa.Column("session_id", sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("trials", sa.JSON, nullable=False),
)

trials = sa.Table(
    "trials",
    metadata,
    sa.Column("session_id", sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("trial", sa.Integer, primary_key=True),
    sa.Column("item", sa.Integer, nullable=False),
    sa.Column("phase", sa.Text, nullable=False),
    sa.Column("block", sa.Integer, nullable=False),
    sa.Column("image", sa.Text, nullable=False),
    sa.Column("alternatives", sa.Text, nullable=False),
    sa.Column("truth", sa.Text),
    sa.Column("response", sa.Text),
    sa.Column("choice", sa.Integer),
    sa.Column("correct", sa.Boolean),
    sa.Column("rt_ms", sa.Double),
    sa.Column("input", sa.Text),
    sa.Column("duration_ms", sa.Double),
    sa.Column("shown_ms", sa.Double),
    sa.Column("frames_shown", sa.Integer),
    sa.Column("frames_dropped", sa.Integer, nullable=False),
    sa.Column("refresh_hz", sa.Double),
    sa.Column("shown_px", sa.Integer),
    sa.Column("focus_lost", sa.Boolean, nullable=False),
    sa.Column("repeated", sa.Boolean, nullable=False),
    sa.Column("timing_ok", sa.Boolean, nullable=False),
    sa.Column("received", sa.Double, nullable=False),
    sa.Column("question", sa.Text),
    sa.Column("staircase", sa.Text),
    sa.Column("staircase_level", sa.Double),
    sa.Column("shown_deg", sa.Double),
    sa.Column("distance_cm", sa.Double),
    # Counts the versions of an answer that can be changed. The highest stands.
    sa.Column("revision", sa.Integer, nullable=False, server_default="0"),
    sa.Index("trials_item", "item"),
)

thresholds = sa.Table(
    "thresholds",
    metadata,
    sa.Column("session_id", sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("staircase", sa.Text, primary_key=True),
    sa.Column("threshold", sa.Double, nullable=False),
    sa.Column("threshold_low", sa.Double, nullable=False),
    sa.Column("threshold_high", sa.Double, nullable=False),
)


def session_state(cutoff: float) -> sa.ColumnElement[str]:
    """Return the state that users see: whoever has been silent since `cutoff` has left."""
    has_left = (sessions.c.state == "active") & (sessions.c.seen < cutoff)
    return sa.case((has_left, "abandoned"), else_=sessions.c.state)
