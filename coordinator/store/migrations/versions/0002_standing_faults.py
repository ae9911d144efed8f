"""What a host's reports do not say again, which agent speaks for it, and specs without their secrets."""

import json

import sqlalchemy as sa
from alembic import op

from gpudoctor.jobs.secrets import masked_spec

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("hosts", sa.Column("instance", sa.Text()))
    op.add_column("hosts", sa.Column("check_burn_s", sa.Double()))
    op.add_column("offers", sa.Column("standing", sa.Text()))
    op.add_column("jobs", sa.Column("shown_spec", sa.Text()))
    # An ended job's secrets are gone, so only the open ones can still be masked.
    connection = op.get_bind()
    open_jobs = "SELECT id, spec, secrets FROM jobs WHERE state IN ('queued', 'running') AND secrets <> ''"
    for job_id, spec, secrets in connection.execute(sa.text(open_jobs)).all():
        shown = json.dumps(masked_spec(json.loads(spec), json.loads(secrets).values()))
        update = sa.text("UPDATE jobs SET shown_spec = :shown WHERE id = :id")
        connection.execute(update, {"shown": shown, "id": job_id})
