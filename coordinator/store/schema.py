"""The tables as the migrations leave them. Times are seconds since the epoch; documents are JSON text."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Table, Text

metadata = sa.MetaData()

# SQLite numbers a key by itself only if its type is exactly INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")


def _sparse_index(name: str, first: str, *others: str) -> sa.Index:
    """Covers only the rows whose first column is set, so it stays small however long the history."""
    is_set = sa.text(f"{first} IS NOT NULL")
    return sa.Index(name, first, *others, sqlite_where=is_set, postgresql_where=is_set)


tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("revoked_at", Double),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("token_id", Text, sa.ForeignKey("tokens.id", ondelete="CASCADE"), nullable=False),
    Column("expires_at", Double, nullable=False),
)

hosts = Table(
    "hosts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("last_seen_at", Double, nullable=False),
    Column("reported_at", Double),
    Column("drained", Boolean, nullable=False),
    Column("note", Text),
    Column("paused", Text),
    Column("check_number", BigInteger, nullable=False),
    Column("check_deep", Boolean, nullable=False),
    Column("check_answered", BigInteger, nullable=False),
    Column("brief_offer", Text),  # Without the checks that pass: what matching and listings read.
    Column("instance", Text),  # Of the one agent that may speak for it.
    Column("check_burn_s", Double),
)

# Apart from `hosts`, whose row every heartbeat rewrites.
offers = Table(
    "offers",
    metadata,
    Column("host_id", Text, sa.ForeignKey("hosts.id", ondelete="CASCADE"), primary_key=True),
    Column("offer", Text, nullable=False),
    Column("standing", Text),
)

reports = Table(
    "reports",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("host_id", Text, sa.ForeignKey("hosts.id", ondelete="CASCADE"), nullable=False),
    Column("reported_at", Double, nullable=False),
    Column("changes", Text, nullable=False),
    Column("report", Text, nullable=False),
    sa.Index("reports_by_host", "host_id", "number"),
)

bundles = Table(
    "bundles",
    metadata,
    Column("blob", Text, primary_key=True),
    Column("token_id", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("used_at", Double, nullable=False),
    sa.UniqueConstraint("token_id", "sha256"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("state", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("verdict", Text, nullable=False),  # Empty until the job ends.
    Column("queue", Text),  # Equal to `needs` while the job can be claimed.
    Column("submit_key", Text, nullable=False, unique=True),
    Column("token_id", Text, nullable=False),
    Column("submitter", Text, nullable=False),
    Column("submitted_at", Double, nullable=False),
    Column("started_at", Double),
    Column("ended_at", Double),
    Column("cancel_requested", Boolean, nullable=False),
    Column("attempt_id", Text, unique=True),
    Column("attempt_token", Text),
    Column("claim_key", Text, unique=True),
    Column("host_id", Text),
    Column("host", Text),
    Column("gpus", Text),
    Column("lease_ends_at", Double),
    Column("waiting", Text),
    Column("transcript_size", BigInteger, nullable=False),
    Column("transcript_sha256", Text),  # Set by sealing.
    Column("artifact_count", Integer, nullable=False),
    Column("stored_bytes", BigInteger, nullable=False),
    Column("bundle_blob", Text, sa.ForeignKey("bundles.blob")),
    Column("bundle", Text),
    Column("secrets", Text),  # Null if there were none; empty once dropped.
    Column("needs", Text, nullable=False),
    Column("placement", Text, nullable=False),
    Column("spec", Text, nullable=False),
    Column("brief_result", Text),
    Column("result", Text),
    Column("shown_spec", Text),  # With its secrets masked. It replaces `spec` when the job ends.
    Column("rerun_of", Text),
    Column("cancelled_by", Text),
    Column("command", Text),  # For searches.
    sa.CheckConstraint(
        "(state IN ('queued', 'running') AND verdict = '' AND result IS NULL AND ended_at IS NULL)"
        " OR (state IN ('finished', 'cancelled', 'lost') AND result IS NOT NULL AND ended_at IS NOT NULL)",
        name="final_jobs_have_a_result",
    ),
    sa.CheckConstraint(
        "(queue IS NOT NULL) = (state = 'queued' AND attempt_id IS NULL)"
        " AND (lease_ends_at IS NOT NULL) = (ended_at IS NULL AND attempt_id IS NOT NULL)",
        name="open_jobs_are_queued_or_leased",
    ),
    sa.CheckConstraint(
        "verdict <> 'clean' OR (state = 'finished' AND started_at IS NOT NULL)", name="clean_jobs_ran"
    ),
    _sparse_index("jobs_by_queue", "queue", "submitted_at"),
    _sparse_index("jobs_by_lease", "lease_ends_at"),
    _sparse_index("jobs_by_end", "ended_at", "stored_bytes"),
    _sparse_index("jobs_by_bundle", "bundle_blob"),
    _sparse_index("jobs_by_host", "host", "state", "kind", "verdict", "number"),
    _sparse_index("jobs_by_host_alone", "host", "number"),
    sa.Index("jobs_by_submitter", "submitter", "number"),
    sa.Index("jobs_by_command", "number", "command"),  # A search reads this, and not the jobs' wide rows.
    sa.Index("jobs_by_outcome", "state", "kind", "verdict", "number"),
)

chunks = Table(
    "chunks",
    metadata,
    Column("job_id", Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("end_offset", BigInteger, primary_key=True),
    Column("size", Integer, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

artifacts = Table(
    "artifacts",
    metadata,
    Column("job_id", Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("size", BigInteger, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("blob", Text, nullable=False),
)

# Blobs that no row refers to: uploads under way, and those of deleted rows.
garbage = Table(
    "garbage",
    metadata,
    Column("blob", Text, primary_key=True),
    Column("due_at", Double, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("at", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("detail", Text),
)

marks = Table(
    "marks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("ends_at", Double, nullable=False),
)
