"""Opening a store."""

import re
import subprocess

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from gpudoctor.coordinator.settings import CoordinatorSettings
from gpudoctor.coordinator.store import Store, schema, tokens
from gpudoctor.coordinator.store.migrate import MIGRATIONS, REVISIONS
from gpudoctor.errors import GpuDoctorError
from support import GPUDOCTOR, free_port
from support.stores import Site, refused


def rules(connection):
    """What Alembic's comparison leaves out: checks, keys, and the conditions of partial indexes."""
    inspector = sa.inspect(connection)
    return {
        table: (
            sorted(re.sub(r"\s+", " ", check["sqltext"]) for check in inspector.get_check_constraints(table)),
            inspector.get_pk_constraint(table)["constrained_columns"],
            {
                index["name"]: [str(value) for value in index.get("dialect_options", {}).values()]
                for index in inspector.get_indexes(table)
            },
        )
        for table in schema.metadata.tables
    }


def test_the_migrated_schema_equals_the_models(open_store):
    with open_store().database.write() as session:
        connection = session.connection
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        migrated = rules(connection)
        schema.metadata.drop_all(connection)
        schema.metadata.create_all(connection)
        assert rules(connection) == migrated


def test_every_migration_is_known_to_the_version_check():
    scripts = ScriptDirectory(str(MIGRATIONS)).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == REVISIONS


@pytest.mark.slow
def test_processes_that_start_together_migrate_once(place, tmp_path, open_store):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in place.items()]
    argv = [*GPUDOCTOR, "token", "create", "--role", "view", "--data-dir", tmp_path / "data", *flags]
    starts = [subprocess.Popen(argv, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [start.wait(100) for start in starts] == [0] * 4
    assert len(tokens.list_tokens(open_store())) == 4


def test_a_newer_database_is_refused_untouched(site, open_store, tmp_path):
    site.sql("UPDATE alembic_version SET version_num = '9999'")
    site.store.database.close()
    files = {path: path.read_bytes() for path in tmp_path.glob("data/*.db*")}
    assert refused(open_store) == "newer-database"
    assert files == {path: path.read_bytes() for path in tmp_path.glob("data/*.db*")}
    assert site.sql("SELECT version_num FROM alembic_version") == [("9999",)]


def test_a_failed_migration_leaves_nothing_half_done(site, open_store):
    with site.store.database.write() as session:
        schema.metadata.drop_all(session.connection)
        session.run("DELETE FROM alembic_version")
        session.run("CREATE TABLE chunks (theirs integer)")
    assert refused(open_store) == "store-unavailable"
    with site.store.database.read() as session:
        assert sorted(sa.inspect(session.connection).get_table_names()) == ["alembic_version", "chunks"]


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    (tmp_path / "gpudoctor.db").write_text("notes\n" * 100)
    assert refused(Store, CoordinatorSettings(tmp_path)) == "store-unavailable"
    assert (tmp_path / "gpudoctor.db").read_text() == "notes\n" * 100


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_an_unusable_database_url_is_explained_without_its_password(tmp_path, scheme):
    with pytest.raises(GpuDoctorError) as caught:
        Store(CoordinatorSettings(tmp_path, f"{scheme}://me:hunter2@127.0.0.1:{free_port()}/db"))
    assert caught.value.remedy
    assert "hunter2" not in caught.value.message


def test_an_sqlite_that_is_too_old_is_refused_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(GpuDoctorError, match=r"needs 3\.35 or later"):
        Store(CoordinatorSettings(tmp_path / "data"))
    assert not (tmp_path / "data").exists()


@pytest.mark.slow
def test_a_database_that_cannot_hold_all_text_is_refused(postgres, tmp_path):
    url = postgres.new_database("ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(GpuDoctorError, match="has the encoding LATIN1"):
        Store(CoordinatorSettings(tmp_path, url))


def test_a_secret_in_the_spec_of_a_job_that_the_first_schema_holds_is_masked(open_store):
    site = Site(open_store())
    job = site.submit(command=["login", "hunter22"], secrets={"KEY": "hunter22"})
    added = {"hosts": ["instance", "check_burn_s"], "offers": ["standing"], "jobs": ["shown_spec"]}
    added["jobs"] += ["rerun_of", "cancelled_by", "command"]
    for index in ("jobs_by_submitter", "jobs_by_command"):
        site.sql(f"DROP INDEX {index}")
    for table, columns in added.items():
        for column in columns:
            site.sql(f"ALTER TABLE {table} DROP COLUMN {column}")
    site.sql("UPDATE alembic_version SET version_num = '0001'")
    site = Site(open_store())
    assert site.job(job).spec.command == ["login", "[masked]"]
    assert (site.job_ids(command="LOGIN [masked"), site.job_ids(command="hunter")) == ([job], [])
    assert b"hunter22" in bytes(site.host().claim().spec)
