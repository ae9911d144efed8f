"""Signing in, roles and forms, against a real coordinator."""

import pytest

from gpudoctor.coordinator.store.tokens import revoke_token
from gpudoctor.coordinator.web.visits import COOKIE
from support.services import running_postgres
from support.site import form_key, post, running_site

PAGES = ["/", "/jobs", "/hosts/gpu1", "/compare?before=a&after=b", "/jobs/a", "/jobs/a/live?offset=0"]
PAGES += [f"/jobs/a/{rest}" for rest in ("transcript", "output.log", "result.json", "files/x")]


def is_signed_in(visitor):
    status = visitor.get("/jobs").status_code
    assert status in (200, 303)
    return status == 200


def audited(site):
    return [(entry["action"], entry["actor"]) for entry in site.call("GET", "/audit")["entries"]]


@pytest.mark.parametrize("path", PAGES)
def test_no_page_opens_without_a_session(site, path):
    visitor = site.visitor()
    form_key(visitor)
    reply = visitor.get(path)
    assert (reply.status_code, reply.next_request.url.path) == (303, "/sign-in")
    assert reply.next_request.url.params["next"] == path


def test_signing_in_gives_a_new_cookie_that_scripts_cannot_read_and_the_api_does_not_take(site):
    visitor = site.visitor()
    form_key(visitor)
    before = visitor.cookies[COOKIE]
    cookie = post(visitor, "/sign-in", token=f" {site.admin}\n").headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    assert before not in cookie and site.admin not in cookie
    assert is_signed_in(visitor)
    assert visitor.get("/api/v1/jobs").status_code == 401


def test_the_cookie_is_secure_behind_a_proxy_that_ends_tls(site):
    visitor = site.visitor()
    visitor.headers["Origin"] = "https://gpus.example"
    fields = {"form_key": form_key(visitor), "token": site.admin}
    cookie = f"{COOKIE}={visitor.cookies[COOKIE]}"
    assert "Secure" in visitor.post("/sign-in", data=fields, headers={"Cookie": cookie}).headers["set-cookie"]


@pytest.mark.parametrize(
    "wanted", ["//other.example", "https://other.example", "/\\other.example", "/\t/x", ""]
)
def test_signing_in_never_leads_to_another_site(site, wanted):
    assert post(site.visitor(), "/sign-in", token=site.admin, next=wanted).headers["location"] == "/"


def test_an_agents_token_opens_no_page(site):
    visitor = site.visitor()
    assert post(visitor, "/sign-in", token=site.coordinator.token("agent")).status_code == 403
    assert not is_signed_in(visitor)


def test_signing_out_ends_the_session_for_a_copy_of_the_cookie_too(site):
    visitor, copy = site.visitor(site.coordinator.token("view", "leaver")), site.visitor()
    copy.cookies = visitor.cookies
    assert is_signed_in(copy)
    post(visitor, "/sign-out")
    assert not is_signed_in(copy)
    own = [action for action, actor in audited(site) if actor.startswith("leaver")]
    assert own == ["web.sign-out", "web.sign-in"]


@pytest.mark.parametrize("ending", ["revoked", "tokens", "sessions"])
def test_a_session_ends_when_its_token_is_revoked_or_either_expires(site, ending):
    token = site.coordinator.token("view", ending)
    visitor = site.visitor(token)
    assert is_signed_in(visitor)
    with site.coordinator.store() as store:
        if ending == "revoked":
            revoke_token(store, "test", token)
        else:
            key = "id" if ending == "tokens" else "token_id"
            with store.database.write() as session:
                own = f"{key} = (SELECT id FROM tokens WHERE name = :name)"
                session.run(f"UPDATE {ending} SET expires_at = NOW() - 1 WHERE {own}", name=ending)
    assert not is_signed_in(visitor)


def test_failed_sign_ins_are_counted(tmp_path):
    with running_site(tmp_path / "data", max_failed_logins=2) as site:
        stranger = site.visitor()
        replies = [post(stranger, "/sign-in", token="gpd_mistyped") for _ in range(3)]
        assert {"login.fail", "login.block"} <= {action for action, _ in audited(site)}
    assert [reply.status_code for reply in replies] == [401, 401, 429]
    assert "does not know this token" in replies[0].text and "gpd_mistyped" not in replies[0].text


def test_signing_in_again_ends_the_browsers_earlier_session(site):
    visitor, elsewhere, thief = site.visitor(site.admin), site.visitor(site.admin), site.visitor()
    thief.cookies.update(visitor.cookies)
    assert is_signed_in(thief)
    post(visitor, "/sign-in", token=site.admin)
    assert [is_signed_in(each) for each in (visitor, elsewhere, thief)] == [True, True, False]


def test_an_action_after_the_session_has_expired_says_that_it_was_not_done(site):
    visitor = site.visitor(site.admin)
    with site.coordinator.store() as store, store.database.write() as session:
        session.run("UPDATE sessions SET expires_at = 0")
    page = visitor.get(post(visitor, "/hosts/gpu1/drain").headers["location"]).text
    assert "that action was not carried out" in page and 'name="next" value="/hosts/gpu1"' in page
    assert site.call("GET", "/hosts/gpu1")["drained"] is False


@pytest.mark.slow
def test_replicas_on_postgresql_share_a_session_until_it_ends(tmp_path):
    with running_postgres() as postgres:
        shared = {"database_url": postgres.new_database(), "blob_url": (tmp_path / "blobs").as_uri()}
        with running_site(tmp_path / "a", **shared) as one, running_site(tmp_path / "b", **shared) as other:
            visitor = one.visitor(one.admin)
            assert "No host has enrolled" in visitor.get(other.url).text
            one.offer("gpu1")
            assert "driver.gpu: passes" in visitor.get(other.url).text
            visitor.post(f"{other.url}/sign-out", data={"form_key": form_key(visitor)})
            assert not is_signed_in(visitor)


@pytest.mark.parametrize("flaw", ["no key", "another session's key", "not ascii", "cross-site", "same-site"])
def test_a_form_from_elsewhere_changes_nothing(site, flaw):
    job, visitor = site.submit(host="nowhere"), site.visitor(site.admin)
    keys = {"no key": "", "another session's key": form_key(site.visitor()), "not ascii": "é"}
    fields = {"form_key": keys.get(flaw, form_key(visitor)), "token": site.admin, "key": "k"}
    headers = {} if flaw in keys else {"Sec-Fetch-Site": flaw}
    before = audited(site)
    for path in (f"/jobs/{job}/cancel", f"/jobs/{job}/rerun", "/hosts/gpu1/drain", "/sign-out", "/sign-in"):
        assert visitor.post(path, data=fields, headers=headers).status_code == 403
    assert audited(site) == before


def test_a_form_has_a_size_limit(site):
    assert post(site.visitor(), "/sign-in", token="x" * 20_000).status_code == 413


def test_only_its_submitter_or_an_admin_may_cancel_or_rerun_a_job(site):
    owner, other, viewer = (site.coordinator.token(role, "ci") for role in ("submit", "submit", "view"))
    path = f"/jobs/{site.submit(host='nowhere', token=owner)}"
    for visitor in map(site.visitor, (other, viewer)):
        assert "Cancel job" not in visitor.get(path).text
        assert post(visitor, f"{path}/cancel").status_code == 403
        assert post(visitor, f"{path}/rerun", key="k").status_code == 403
    assert site.call("GET", path)["state"] == "queued"
    visitor = site.visitor(owner)
    assert "Cancel job" in visitor.get(path).text
    post(visitor, f"{path}/cancel")
    assert site.call("GET", path)["state"] == "cancelled"
    first, repeated = (post(visitor, f"{path}/rerun", key="k").headers["location"] for _ in range(2))
    assert first == repeated != path


def test_only_an_admin_may_give_a_host_orders(site):
    visitor = site.visitor(site.coordinator.token("submit"))
    assert "Drain" not in visitor.get("/hosts/gpu1").text
    for order in ("drain", "resume", "check"):
        assert post(visitor, f"/hosts/gpu1/{order}").status_code == 403
    assert site.call("GET", "/hosts/gpu1")["status"] == "ready"
