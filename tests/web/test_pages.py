"""What the coordinator's pages say, over plain HTTP."""

import dataclasses
import html
import re

import pytest

from gpudoctor.checks.report import CheckResult
from gpudoctor.diagnosis.evidence import Launch
from gpudoctor.jobs.result import Result
from support.site import CLEAN, report, running_site


@pytest.fixture(scope="module")
def visitor(site):
    return site.visitor(site.admin)


def rows(text):
    """By host or job, its row of the table."""
    return dict(re.findall(r'<th scope="row"><a [^>]*href="/\w+/([^"]+)">(.*?)</tr>', text, re.S))


def profile(verdict="clean", **durations):
    launches = [Launch(kernel, duration) for kernel, duration in durations.items()]
    return Result(kind="profile", verdict=verdict, reason="profiled", message="Done.", launches=launches)


def test_the_fleet_says_how_to_start_and_then_shows_the_worst_first(tmp_path):
    def ecc(status):
        return CheckResult("gpu.ecc", status, "fatal", f"ECC: {status}.", purposes=["fleet"])

    with running_site(tmp_path / "data") as site:
        visitor = site.visitor(site.admin)
        assert "token create --role agent" in visitor.get("/").text
        assert "sanitize --remote" in visitor.get("/jobs").text
        for number in range(50):
            site.offer(f"a{number:02}", report(ecc("pass")))
        for status in ("warn", "fail", "skip"):
            site.offer(status, report(ecc(status)))
        site.offer("old", report(driver="570.1"), labels={"rack": "4"})
        site.offer("silent", labels={"rack": "42"})
        site.call("POST", "/agent/enrol", {"name": "unreported", "credential": "c" * 32})
        with site.coordinator.store() as store, store.database.write() as session:
            session.run("UPDATE hosts SET last_seen_at = 0 WHERE name = 'silent'")

        def found(**params):
            return rows(visitor.get("/", params=params).text)

        assert list(found())[:6] == ["fail", "unreported", "silent", "warn", "old", "a00"]
        assert "1 of 55 hosts has another driver" in visitor.get("/").text
        assert list(found(check="gpu.ecc")) == ["fail", "warn"]
        assert list(found(status="offline")) == ["silent"]
        assert list(found(search="driver=570.1")) == list(found(search="rack=4")) == ["old"]
        assert "No host matches" in visitor.get("/?search=zebra").text
        every = found() | found(page=2)
        assert len(every) == 56 and list(found(page=99)) == list(found(page=2))
        marks = {name: re.search(r'is-(\w+)" title="gpu.ecc', row)[1] for name, row in every.items()}
        assert [marks[name] for name in ("a00", "skip", "old", "unreported")] == [
            "pass",
            "skip",
            "absent",
            "absent",
        ]
        assert "may no longer be true" in visitor.get("/hosts/silent").text
        assert "no report yet" in visitor.get("/hosts/unreported").text


def test_a_host_shows_its_fix_and_what_changed(site, visitor):
    site.offer("sick")
    site.offer("sick", report(CheckResult("gpu.xid", "fail", "fatal", "Xid 79.", "Reboot.", {"xids": [79]})))
    text = visitor.get("/hosts/sick").text
    assert all(part in text for part in ("Xid 79.", "Reboot.", "[79]", "gpu.xid: absent → fail"))


def test_a_host_without_a_gpu_has_a_status_of_its_own(site, visitor):
    assert "status=no-gpu" not in visitor.get("/").text
    bare = report(CheckResult("driver.libcuda", "fail", "fatal", "No driver.", purposes=["fleet"], gpu=True))
    site.offer("laptop", dataclasses.replace(bare, gpus=[], gpu_absent=True))
    assert "status=no-gpu" in visitor.get("/").text
    assert "only --gpus 0 jobs" in rows(visitor.get("/?status=no-gpu").text)["laptop"]


def test_a_missing_tool_never_outranks_a_broken_gpu(site, visitor):
    tool = CheckResult("rust.toolchain", "fail", "fatal", "No nightly.", purposes=["oxide"])
    card = CheckResult("gpu.present", "fail", "fatal", "A card is lost.", purposes=["fleet"])
    site.offer("both", report(tool, card))
    row = rows(visitor.get("/").text)["both"]
    assert card.summary in row and tool.summary not in row
    assert 'is-minor" title="rust.toolchain' in row and 'is-fail" title="gpu.present' in row


def test_jobs_are_filtered_and_paged(site, visitor):
    jobs = [site.submit("debug", host="nowhere") for _ in range(52)][::-1]
    first = visitor.get("/jobs?kind=debug&state=&verdict=&host=").text
    older = re.search(r'rel="next" href="(.*?)"', first)[1].replace("&amp;", "&")
    assert [*rows(first), *rows(visitor.get(older).text)] == jobs
    assert "No job matches" in visitor.get("/jobs?kind=debug&verdict=clean").text


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/jobs?state=odd", 400),
        ("/jobs?before=x", 400),
        ("/?page=x", 400),
        ("/compare", 400),
        ("/jobs/0/live?offset=-1", 400),
        ("/jobs/%00", 404),
        ("/hosts/%00", 404),
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(visitor, path, status):
    reply = visitor.get(path)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert "unsafe" not in reply.headers["content-security-policy"]


def test_downloads_are_exact_and_never_rendered(site, visitor):
    content = b"<html><script>alert(1)</script>\xff\x1b[31m"
    job = site.ended(CLEAN, output=content, files={"artifacts/a b.html": content})
    links = re.findall(r'<a href="(/jobs/\w+/[^"]+)"', visitor.get(f"/jobs/{job}").text)
    transcript, result, artifact = replies = [visitor.get(link) for link in links]
    assert transcript.content == artifact.content == content
    assert result.json()["verdict"] == "clean"
    for reply in replies:
        assert reply.headers["content-type"] == "application/octet-stream"
        assert reply.headers["content-disposition"].startswith("attachment")
        assert reply.headers["x-content-type-options"] == "nosniff"


def test_a_long_transcript_shows_its_ends_and_the_rest_page_by_page(site, visitor):
    output = "".join(f"line {number}\n" for number in range(40_000))
    path = f"/jobs/{site.ended(CLEAN, output=output.encode())}"
    text = visitor.get(path).text
    assert "\nline 0\n" in text and "line 39999\n" in text and "line 20000\n" not in text
    seen, onward = re.search(r"<pre>\n(.*?)</pre>", text, re.S)[1], re.search(r"offset=(\d+)", text)
    while onward:
        text = visitor.get(f"{path}/transcript?offset={onward[1]}").text
        seen += re.search(r"<pre>\n(.*?)</pre>", text, re.S)[1]
        onward = re.search(r'rel="next" href="\?offset=(\d+)', text)
    assert seen == output


def test_no_edge_of_a_page_splits_a_character(site, visitor):
    output = f"<{'𝜋' * 80_000}>"
    path = f"/jobs/{site.ended(CLEAN, output=output.encode())}"
    seen, onward = "", "0"
    while onward:
        text = visitor.get(f"{path}/transcript?offset={onward}").text
        seen += html.unescape(re.search(r"<pre>\n(.*?)</pre>", text, re.S)[1])
        onward = "".join(re.findall(r'rel="next" href="\?offset=(\d+)', text))
    is_whole = seen == output  # Or pytest would take minutes to show the difference.
    assert is_whole
    for page in (
        "",
        "/transcript?offset=3",
        "/transcript?offset=999999",
        "/live?offset=0",
        "/live?offset=320000",
    ):
        assert visitor.get(path + page).text.count("\ufffd") == 0, page


def test_a_character_split_between_uploads_arrives_whole(site, visitor):
    job, offset, text = site.start(), 0, ""
    for byte in "π\r\n".encode():
        job.write(bytes([byte]))
        news = visitor.get(f"/jobs/{job.id}/live?offset={offset}").json()
        offset, text = news["offset"], text + news["text"]
    job.finish()
    assert text == "π\n"


def test_a_lost_transcript_does_not_hide_the_verdict(site, visitor):
    content = b"soon gone\n" * 1000
    job = site.ended(CLEAN, output=content)
    files = site.coordinator.data_dir.rglob("transcripts/*/*")
    next(path for path in files if path.read_bytes() == content).unlink()
    text = visitor.get(f"/jobs/{job}").text
    assert CLEAN.message in text and "The blob store does not hold" in text
    assert visitor.get(f"/jobs/{job}/output.log").status_code == 404


def test_two_profiles_are_compared_but_never_called_clean(site, visitor):
    before, after = site.ended(profile(blur=1000, gone=500)), site.ended(profile(blur=3000))
    assert f'<option value="{before}">' in visitor.get(f"/jobs/{after}").text
    text = visitor.get(f"/compare?before={before}&after={after}").text
    assert all(part in text for part in ("from 1.50 µs to 3.00 µs", "+200.0%", "not run"))
    assert "is-clean" not in text
    cut_short = site.ended(profile("inconclusive", blur=1))
    assert "proves nothing" in visitor.get(f"/compare?before={before}&after={cut_short}").text
    assert "holds no profile" in visitor.get(f"/compare?before={before}&after={site.ended(CLEAN)}").text
    assert "needs two profiles" in visitor.get("/compare").text


def test_a_cancelled_job_still_says_that_no_host_could_run_it(site, visitor):
    path = f"/jobs/{site.submit(host='nowhere')}"
    site.call("POST", f"{path}/cancel")
    assert "before it started. No host can run this job" in visitor.get(path).text


def test_the_list_of_hosts_is_the_front_page(visitor):
    assert visitor.get("/hosts").headers["location"] == "/"


def test_an_unknown_path_is_a_page_for_a_browser_and_a_problem_for_the_rest(visitor):
    as_browser = {"Accept": "text/html,*/*"}
    missing = visitor.get("/no/such/page", headers=as_browser)
    assert missing.status_code == 404
    assert "There is no such page." in missing.text and "Content-Security-Policy" in missing.headers
    assert visitor.get("/no/such/page").json()["reason"] == "not-found"
    assert visitor.get("/api/v1/nothing", headers=as_browser).json()["reason"] == "not-found"


def test_the_picker_takes_any_id_and_the_older_job_is_the_baseline(site, visitor):
    older, newer = site.ended(profile(blur=1000)), site.ended(profile(blur=3000))
    assert re.search(
        rf'value="{newer}">{newer[:8]} · operator on gpu1, .* ago', visitor.get(f"/jobs/{older}").text
    )
    for query in (f"job={older}&other={newer}&id=", f"job={newer}&other={newer}&id=+{older[:6]}"):
        assert (
            visitor.get(f"/compare?{query}").headers["location"] == f"/compare?before={older}&after={newer}"
        )
    assert visitor.get(f"/compare?job={older}&id=nothing").status_code == 404


def test_jobs_are_filtered_by_user_and_command(site, visitor):
    ada = site.coordinator.token("submit", "trainer")
    theirs = site.submit(command=["python", "Train_100%.py"], host="nowhere", token=ada)
    mine = site.submit(command=["python", "Train_100x.py"], host="nowhere")

    def listed(**query):
        return re.findall(r'class="mono" href="/jobs/(\w+)"', visitor.get("/jobs", params=query).text)

    assert listed(user="trainer") == listed(command="python 'train_100%'") == [theirs]
    assert listed(command="TRAIN_100", state="queued") == [mine, theirs]
    assert listed(command="train_100", user="operator") == [mine]
    assert listed(user="nobody\0") == listed(command="'\0") == listed(user="trainer", kind="trace") == []
    assert [job["id"] for job in site.call("GET", "/jobs?user=trainer&command=train")["jobs"]] == [theirs]


def test_a_progress_bar_shows_its_last_drawing(site, visitor):
    bar = b"".join(b"\r%d%%\x1b[K" % percent for percent in range(9000)) + b"\r\ndone\r\n"
    job = site.ended(CLEAN, output=b"start\n" + bar)
    assert "<pre>\nstart\n8999%\ndone\n</pre>" in visitor.get(f"/jobs/{job}").text
