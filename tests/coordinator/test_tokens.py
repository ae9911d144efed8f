import re
import stat

import pytest

from support import gpudoctor, gpudoctor_json, wait_until
from support.fake_host import ok, refusal, submit


def test_create_prints_the_token_alone_in_a_new_private_directory(tmp_path):
    directory = tmp_path / "new" / "data"
    done = gpudoctor("token", "create", "--data-dir", directory, "--role", "admin")
    assert done.returncode == 0 and f"starts a new store, in the database {directory}" in done.stderr
    assert gpudoctor("token", "create", "--data-dir", directory, "--role", "view").stderr == ""
    assert re.fullmatch(r"gpd_[0-9a-f]{64}\n", done.stdout)
    assert stat.S_IMODE(directory.stat().st_mode) & 0o077 == 0


def test_a_token_is_made_listed_and_revoked_while_the_coordinator_runs(coordinator):
    where = ("--data-dir", coordinator.data_dir)
    made = gpudoctor("token", "create", *where, "--role", "view", "--name", "short life", "--expires", "2h")
    client = coordinator.http(token=made.stdout.strip())
    ok(client.get("/jobs"))

    assert gpudoctor("token", "revoke", *where, "short life").returncode == 0
    assert refusal(client.get("/jobs")) == (401, "token-revoked")

    _, listed = gpudoctor_json("token list", *where)
    (token,) = [token for token in listed["tokens"] if token["name"] == "short life"]
    assert (token["role"], token["status"]) == ("view", "revoked")
    assert token["expires_at"] - token["created_at"] == pytest.approx(7200, abs=1)
    assert made.stdout.strip() not in str(listed)


def test_a_token_stops_working_when_it_expires(coordinator):
    client = coordinator.http(token=coordinator.token("admin", lifetime_s=0.2))
    wait_until(lambda: client.get("/jobs").status_code != 200)
    assert refusal(client.get("/jobs")) == (401, "token-expired")


def test_no_token_or_credential_is_stored_or_logged(coordinator, host):
    token = coordinator.token("submit", name="findable-name")
    submit(coordinator.http(token=token), placement=host.mine)
    files = [coordinator.log, *filter(lambda path: path.is_file(), coordinator.data_dir.iterdir())]
    everything = b"".join(path.read_bytes() for path in files)
    assert b"findable-name" in everything
    assert token.removeprefix("gpd_").encode() not in everything
    assert host.credential.encode() not in everything


@pytest.mark.slow
def test_the_list_is_a_table_for_people(tmp_path):
    gpudoctor("token", "create", "--data-dir", tmp_path, "--role", "submit", "--name", "ci")
    assert re.search(r"ci +submit +active +never", gpudoctor("token", "list", "--data-dir", tmp_path).stdout)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "status", "phrase"),
    [
        ("list", 1, "There is no database"),
        ("revoke ci", 1, "There is no database"),
        ("create --role root", 2, "invalid choice"),
        ("create --role view --expires soon", 2, "not a duration"),
        ("create --role view --name [b]", 2, "cannot name a token"),
    ],
)
def test_a_mistake_gets_one_clear_failure(tmp_path, words, status, phrase):
    action, *rest = words.split()
    found, failure = gpudoctor_json(f"token {action}", "--data-dir", tmp_path / "data", *rest)
    assert (found, failure["ok"]) == (status, False)
    assert phrase in failure["message"]
