"""Which job a rerun repeats, who cancelled a job, and its command as text that can be searched."""

import json

import sqlalchemy as sa
from alembic import op

from gpudoctor.coordinator.store.jobs import searchable_command

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("rerun_of", "cancelled_by", "command"):
        op.add_column("jobs", sa.Column(name, sa.Text()))
    connection, last = op.get_bind(), -1
    batch = sa.text(
        "SELECT number, coalesce(shown_spec, spec) FROM jobs WHERE number > :last ORDER BY number LIMIT 1000"
    )
    while rows := connection.execute(batch, {"last": last}).all():
        commands = [
            {"number": number, "command": searchable_command(json.loads(spec))} for number, spec in rows
        ]
        connection.execute(sa.text("UPDATE jobs SET command = :command WHERE number = :number"), commands)
        last = rows[-1][0]
    op.create_index("jobs_by_submitter", "jobs", ["submitter", "number"])
    op.create_index("jobs_by_command", "jobs", ["number", "command"])
