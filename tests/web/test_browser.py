"""The pages in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from gpudoctor.checks.report import CheckResult, Gpu
from gpudoctor.diagnosis.evidence import KernelTime
from gpudoctor.jobs import evidence, timeline
from gpudoctor.jobs.result import Machine, Result, Step
from support import CORPUS, EXAMPLES, gpudoctor
from support.agents import running_fleet, shell
from support.browser import PHONE, scrolls_sideways, tab
from support.site import CLEAN, post, recorded, report
from support.slow_programs import replayed

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

MARKUP = "\"'></title></pre></svg><img id=planted src=x onerror=alert(1)>{{7*7}}\u202e" + "W" * 150


@pytest.fixture(scope="module")
def tour(site):
    """The path of every kind of page, with markup in all the text that a host or a job can choose."""
    text = MARKUP
    unfit = report(
        CheckResult(text, "warn", "info", text, text, {text: [text]}, purposes=[text]), driver=text
    )
    unfit.gpus += [Gpu(1, text, text, text, problems=[text])]
    unfit.ready[text] = None
    site.offer("odd", unfit, labels={text: text}, sandbox=text, version=text, environments={text: {}})
    site.call("POST", "/hosts/odd/drain", {"note": text})
    finding = evidence.Finding(
        *(text, text, text, text, 1, text, 2),
        hint=f"{text}: gpudoctor {text}",
        host_source=text,
        function="f" + text,
        threads=evidence.Threads(1, text, [evidence.ThreadRange([0, 0, 0], [0, 0, 0], [1, 0, 0], [1, 0, 0])]),
        conflicts=[evidence.Conflict(text, text, text, 1, text)],
        echoes=[evidence.Echo(text, text)],
        backtrace=[text, text],
        context=[evidence.SourceLine(1, text)],
    )
    advice = [evidence.Advice(text, text)]
    result = Result(
        **dict.fromkeys(("reason", "message", "next_step"), text),
        kind="profile",
        verdict="findings",
        notes=[text],
        not_checked=[text],
        findings=[finding],
        launches=[evidence.Launch(text, 5, [1], [1], 5, 5, 5, text, advice, text, 1e9, 1, 1e12, 1e11)],
        stops=[evidence.Stop(text, text, 1, values={text: text}, backtrace=[text, text])],
        steps=[Step(text, [text], log="<b id=planted>.log")] * 2,
        timeline=timeline.Timeline(
            *(
                9,
                5,
                [KernelTime(text, 1, 5, 5)],
                [timeline.TimelineAdvice(text, text, text, 1, 5, text, text)],
            ),
            phases=[
                timeline.Phase(
                    text, 0, 9, 5, 0, 4, {text: 4}, [timeline.HostTime(text, 4, text, 1, text, text)]
                )
            ],
            main_phase=text,
            busy_ns_by_gpu={text: 1, "1": 1},
            overview=timeline.Strip(0, 0, [-5, 900], [1], [text, text]),
            profile=evidence.Suggestion(text, text, command=text),
        ),
        machine=Machine(text, [text], {text: text}),
    )
    job = site.ended(result, [text], text.encode(), {"<b id=planted>.log": text.encode()})
    queued = site.submit(command=[text], host="odd")
    jobs = [
        f"/jobs/{job}",
        f"/jobs/{job}/transcript",
        f"/jobs/{queued}",
        f"/compare?before={job}&after={job}",
    ]
    return ["/", "/hosts/odd", "/jobs", *jobs, "/hosts/<img id=planted>"]


@pytest.mark.parametrize("viewport", [PHONE, {"width": 800, "height": 600}, {"width": 1280, "height": 800}])
def test_foreign_text_stays_text_and_no_page_is_wider_than_the_screen(site, browser, tour, viewport):
    with tab(browser, viewport=viewport) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        site.open(page)
        for path in tour:
            page.goto(site.url + path)
            page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            shown = page.locator("main").inner_text()
            assert "<img id=planted" in shown and "\u202e" not in shown, path
            assert page.locator("#planted").count() == 0, path
            assert not scrolls_sideways(page), path
        assert all(url.startswith(site.url) for url in requests)


def test_the_pages_follow_the_colour_scheme(site, page):
    site.open(page)
    page.emulate_media(color_scheme="light")
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")


def test_a_host_is_drained_and_resumed_by_keyboard_alone(site, page):
    def tab_to(target):
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return expect(target).to_have_css("outline-style", "solid")
        return pytest.fail(f"Tab does not reach {target}")

    site.offer("typed")
    site.open(page)
    for name, role in (("Skip to the content", "link"), ("typed", "link")):
        tab_to(page.get_by_role(role, name=name, exact=True))
        page.keyboard.press("Enter")
    page.wait_for_url("**/hosts/typed")
    tab_to(page.get_by_label("Why drain it"))
    page.keyboard.type("new fans\n")
    expect(page.locator(".verdict")).to_contain_text("new fans")
    assert site.call("GET", "/hosts/typed")["status"] == "drained"
    tab_to(page.get_by_role("button", name="Resume"))
    page.keyboard.press("Enter")
    expect(page.locator(".word")).to_have_text("ready")


def test_a_finding_is_shown_beside_its_line_and_its_threads(site, page):
    site.open(page, f"/jobs/{site.ended(recorded('sanitize/memcheck-oob.txt'))}")
    expect(page.locator("main > :first-child")).to_contain_text("out-of-bounds in add_unguarded")
    expect(page.locator(".marked")).to_have_text("17    c[i] = a[i % N] + 1.0f;")
    picture = page.get_by_role("img", name="threads 232–255 of block 3", exact=True)
    assert picture.locator(".hit").evaluate("path => path.getTotalLength()") == 24 * 14


def test_a_profile_has_its_charts(site, page):
    site.open(page, f"/jobs/{site.ended(recorded('profile/copies-full.ncu-rep'))}")
    expect(page.get_by_role("rowheader")).to_have_text(
        ["1 copy_strided", "2 copy_coalesced", "3 iterate<4096>"]
    )
    expect(page.get_by_role("img", name="Compute against memory").locator("circle")).to_have_count(3)
    expect(page.get_by_role("img", name="iterate<4096>: 62.1 TFLOP/s").locator("circle")).to_have_count(1)


def test_a_live_transcript_stays_small_and_survives_a_restart(site, page):
    job = site.start()
    job.write(b"first\n")
    site.open(page, f"/jobs/{job.id}")
    log = page.get_by_role("region", name="Transcript")
    job.write(b"\x1b[31m<b>second</b>\x1b[0m\n")
    expect(log).to_have_text("first <b>second</b>")
    site.coordinator.kill()
    expect(page.get_by_role("status")).to_contain_text("no connection")
    site.coordinator.start()
    job.write(b"flood\n" * 1_000_000 + b"newest\n")
    expect(log).to_contain_text("newest")
    expect(log).to_contain_text("Only the newest output is shown")
    assert len(log.text_content()) < 250_000
    assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2
    page.set_viewport_size({"width": 1280, "height": 300})
    log.scroll_into_view_if_needed()
    job.finish()
    expect(page.locator("h1")).to_have_text(CLEAN.message)
    expect(log).to_be_in_viewport()
    page.wait_for_load_state()
    assert log.evaluate("log => log.scrollTop > 0 && log.scrollHeight - log.scrollTop - log.clientHeight < 2")


def test_a_live_progress_bar_redraws_its_line(site, page):
    job = site.start()
    job.write(b"epoch 1\n10%\r")
    site.open(page, f"/jobs/{job.id}")
    log = page.get_by_role("region", name="Transcript")
    for written, shown in ((b"20%\r30%", "30%"), (b"\r\x1b[K40%", "40%"), (b"\r\nnext", "40% next")):
        job.write(written)
        expect(log).to_have_text(f"epoch 1 {shown}")
    job.finish()


def test_the_tables_of_figures_fit_a_phone(site, browser, tmp_path):
    trace = site.ended(replayed("torch-loader", tmp_path))
    profile = site.ended(recorded("profile/copies-full.ncu-rep"))
    with tab(browser, viewport=PHONE) as page:
        site.open(page)
        for job in (trace, profile):
            for path in (f"/jobs/{job}", f"/compare?before={job}&after={job}"):
                page.goto(site.url + path)
                hidden = page.locator(".scroll").evaluate_all(
                    "all => all.map(x => x.scrollWidth - x.clientWidth)"
                )
                assert (bool(hidden), any(hidden)) == (True, False), path
        page.goto(f"{site.url}/jobs/{trace}")
        waiting = page.get_by_role("img", name="A close-up").locator(".layer-input-starvation")
        assert waiting.bounding_box()["width"] > 200


def test_a_live_page_stops_when_its_session_ends(site, page):
    site.open(page, f"/jobs/{site.submit(host='nowhere')}")
    elsewhere = site.visitor()
    elsewhere.cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    post(elsewhere, "/sign-out")
    expect(page.locator("h1")).to_have_text("Sign in")


def test_a_real_agents_job_is_followed_cancelled_and_run_again(tmp_path, page):
    with running_fleet(tmp_path) as fleet:
        fleet.start_agent()
        job = fleet.submit(shell("echo working; sleep 100"))
        page.goto(f"{fleet.url}/jobs/{job}")
        page.get_by_label("Token").fill(fleet.token)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("region", name="Transcript")).to_have_text("working")
        page.get_by_role("button", name="Cancel job").click()
        expect(page.locator(".word")).to_have_text("inconclusive")
        expect(page.locator(".facts")).to_contain_text(re.compile(r"Cancelled by\s*\w+"))
        page.get_by_role("button", name="Run again").click()
        expect(page.locator(".word")).to_have_text("running")
        assert job not in page.url
        expect(page.get_by_role("link", name=job[:8])).to_have_attribute("href", f"/jobs/{job}")
        page.get_by_role("link", name="gpu1").click()
        expect(page.get_by_role("heading", name="History")).to_be_visible()


def test_the_single_file_is_styled_and_loads_nothing(tmp_path, page):
    file, requests = tmp_path / "job.html", []
    gpudoctor("explain", CORPUS / "sanitize/memcheck-oob.txt", "--source-root", EXAMPLES, "--html", file)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    expect(page.locator(".word")).to_have_css("text-transform", "uppercase")
    expect(page.locator(".marked")).to_contain_text("c[i] = a[i % N]")
    expect(page.get_by_role("region", name="Transcript")).to_contain_text("ERROR SUMMARY: 28 errors")
    assert requests == [file.as_uri()]
