"""What an operator must be able to see and do on the fleet's pages."""

import dataclasses
import html
import os
import re
import shlex
import subprocess

import pytest

from gpudoctor.checks.report import CheckResult
from support import GPUDOCTOR
from support.browser import tab
from support.fake_host import make_gpu
from support.simulated_fleet import simulated_reports
from support.site import form_key, post, report, running_site

FAMILIES = ("rust", "oxide", "python", "compat", "deep", "burn")


def with_cards(*cards, checks=()):
    return dataclasses.replace(report(*checks), gpus=list(cards))


def text_of(site, path, **params):
    reply = site.visitor(site.admin).get(path, params=params or None)
    assert reply.status_code == 200
    return html.unescape(reply.text)


def row_of(site, name):
    return text_of(site, "/", search=name).partition("<tbody>")[2].partition("</tr>")[0]


def test_a_note_does_not_hide_a_fault_and_an_offline_host_shows_as_drained(site):
    site.offer("noted", report(CheckResult("gpu.ecc", "fail", "fatal", "2 ECC errors.", purposes=["fleet"])))
    site.call("POST", "/hosts/noted/drain", {"note": "new fan"})
    with site.coordinator.store() as store, store.database.write() as session:
        session.run("UPDATE hosts SET last_seen_at = 0 WHERE name = 'noted'")
    assert all(
        words in row_of(site, "noted") for words in ("2 ECC errors.", "new fan", ">offline<", ">drained<")
    )
    page = text_of(site, "/hosts/noted")
    assert ">drained<" in page and ">Resume<" in page and ">Drain<" not in page
    assert "/hosts/noted" in text_of(site, "/", status="drained")


def test_a_lost_card_is_in_the_table_until_an_admin_clears_it(site):
    for count in (2, 1):
        site.offer("short", with_cards(*map(make_gpu, range(count))))
    page = text_of(site, "/hosts/short")
    assert re.search(r"1 · NVIDIA H100 <[^>]*>lost<", page) and "Clear faults" in page
    assert post(site.visitor(site.coordinator.token("view")), "/hosts/short/clear").status_code == 403
    post(site.visitor(site.admin), "/hosts/short/clear")
    site.offer("short")
    assert ">lost<" not in text_of(site, "/hosts/short")


@pytest.mark.parametrize(
    ("search", "is_found"),
    [
        *((text, True) for text in ("535.1", "driver=535", "Driver=535.104.05", "aisle", "aisle=", "north")),
        *((text, False) for text in ("driver=53", "aisle=nor", "535.2", "south")),
    ],
)
def test_search_finds_parts_of_versions_and_the_names_of_labels(site, search, is_found):
    site.offer("sought", report(driver="535.104.05"), labels={"aisle": "north"})
    assert ('href="/hosts/sought"' in text_of(site, "/", search=search)) == is_found


def test_drift_lists_every_version_and_shows_on_the_hosts_page(site):
    for number in range(12):
        site.offer(f"drifter{number}", report(driver=f"470.{number}"))
    page = text_of(site, "/")
    assert all(f">470.{number} on 1<" in page for number in range(12)) and ">580.178.04 on most<" in page
    assert re.search(r"driver is <[^>]*>470.3<.*580.178.04", text_of(site, "/hosts/drifter3"))


def test_the_history_pages_on_and_opens_old_reports(site):
    for number in range(25):
        site.offer(
            "aged", report(CheckResult("gpu.xid", "warn", "fatal", f"Day {number}."), driver=f"9.{number}")
        )
    first = text_of(site, "/hosts/aged")
    second = text_of(site, re.search(r'rel="next" href="([^"#]+)', first)[1])
    links = re.findall(r'href="(/hosts/aged/reports/\d+)"', first + second)
    assert len(set(links)) == len(links) == 25 and 'rel="next"' not in second
    assert "Day 0." in text_of(site, links[-1])
    assert site.visitor(site.admin).get(links[0].replace("aged", "gpu1")).status_code == 404


def test_a_slow_card_is_flagged_and_plotted(site):
    for name, rate in (("fast", 800), ("fine", 780), ("laggard", 260)):
        site.offer(name, with_cards(make_gpu(rates={"matrix_tflops": rate})))
    flag = "GPU 0: matrix products at 260 TFLOP/s, 33% of its model's usual 780"
    assert all(flag in page for page in (row_of(site, "laggard"), text_of(site, "/hosts/laggard")))
    dots = re.findall(r'<circle( class="slow")? cx="(\d+)%".*?<title>(\w+)', text_of(site, "/speed"))
    assert {name: (bool(slow), int(x)) for slow, x, name in dots} == {
        "fast": (False, 82),
        "fine": (False, 80),
        "laggard": (True, 27),
    }


def test_the_pages_give_a_token_command_and_an_address_that_work(tmp_path):
    with running_site(tmp_path / "my data") as site:
        for page in (html.unescape(site.visitor().get("/sign-in").text), text_of(site, "/")):
            arguments = re.search(r">gpudoctor (token create[^<]*)<", page)[1]
            command = ["sh", "-c", f"{shlex.join(GPUDOCTOR)} {arguments}"]
            token = subprocess.check_output(command, env=os.environ, text=True, timeout=60).strip()
            assert site.coordinator.http(token=token).get("/hosts").status_code in (200, 403)
        told = site.visitor(site.admin).get(
            "/", headers={"X-Forwarded-Proto": "https", "Host": "gpu.example"}
        )
        assert "GPUDOCTOR_URL=https://gpu.example " in told.text
        visitor = site.visitor()
        form = {"form_key": form_key(visitor), "token": site.admin}
        cookies = visitor.post(
            "/sign-in", data=form, headers={"Origin": "https://untold.example:8443"}
        ).cookies
        reply = visitor.get("/", headers={"Cookie": "; ".join(map("=".join, cookies.items()))})
        assert "GPUDOCTOR_URL=https://untold.example:8443 " in reply.text


@pytest.mark.slow
def test_the_fleet_table_fits_from_900_pixels_up(site, browser, tmp_path):
    for name, whole in simulated_reports(tmp_path).items():
        extra = [CheckResult(f"{family}.{n}", "pass", "info", "") for family in FAMILIES for n in range(8)]
        site.offer(f"rack-12-node-{name}", dataclasses.replace(whole, checks=[*whole.checks, *extra]))
    with tab(browser) as page:
        site.open(page)
        for width in (900, 1024, 1160, 1280, 1600):
            page.set_viewport_size({"width": width, "height": 800})
            assert (
                page.evaluate("(box => box.scrollWidth - box.clientWidth)(document.querySelector('.scroll'))")
                == 0
            )
