"""How fast the fleet page answers with 1,000 hosts, and whether a 64 MiB transcript holds up a tab."""

import argparse
import dataclasses
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from gpudoctor.remote.protocol import TRANSCRIPT_CAP_BYTES
from support.browser import chromium, tab
from support.simulated_fleet import simulated_reports
from support.site import running_site

REQUESTS = 20
SHAPES = {
    "80-byte lines": b"step 1234 loss 0.5678 " * 3 + b"x" * 13 + b"\n",
    "empty lines": b"\n",
    "one line": b"x",
}
# A timer that should fire every 10 ms is late by as long as the tab is busy.
WATCH = """window.stall = 0; let last = performance.now();
setInterval(() => { const now = performance.now(); stall = Math.max(stall, now - last); last = now; }, 10)"""


def time_fleet(site, directory, hosts):
    healthy, *ailing = simulated_reports(directory).values()
    for number in range(hosts):
        report = healthy if number % 10 else ailing[number // 10 % len(ailing)]
        versions = report.versions | ({} if number % 50 else {"driver": "570.172.08"})
        # No two offers are alike, as in a real fleet, so that no cache is flattered.
        labels = {"slot": str(number)}
        site.offer(f"gpu-{number:04}", dataclasses.replace(report, versions=versions), labels=labels)
    print(f"{hosts:,} hosts, each with {len(healthy.gpus)} GPUs and {len(healthy.checks)} checks")
    print(f"{'page':<28}{'first ms':>10}{'then median':>13}{'and worst':>11}{'KiB':>7}")
    visitor = site.visitor(site.admin)
    for path in ("/", "/?check=gpu.ecc", "/?search=h200&page=9", "/hosts/gpu-0010"):
        replies = [visitor.get(path).raise_for_status() for _ in range(REQUESTS)]
        first, *times = [reply.elapsed.total_seconds() * 1000 for reply in replies]
        kib = len(replies[0].content) >> 10
        print(f"{path:<28}{first:>10.0f}{statistics.median(times):>13.0f}{max(times):>11.0f}{kib:>7}")


def time_transcripts(site):
    print(f"\n{'64 MiB transcript':<28}{'load ms':>10}{'longest stall ms: loading':>27}{'live':>7}")
    site.offer("gpu1")
    with chromium() as browser, tab(browser) as page:
        page.add_init_script(WATCH)
        site.open(page, "/jobs")
        for name, unit in SHAPES.items():
            job = site.start()
            page.goto(f"{site.url}/jobs/{job.id}")
            page.evaluate("stall = 0")
            job.write((unit * (TRANSCRIPT_CAP_BYTES // len(unit)))[:-4] + b"END\n")
            page.get_by_role("region", name="Transcript").filter(has_text="END").wait_for()
            live = longest_stall(page)
            page.goto("about:blank")
            job.finish()
            began = time.monotonic()
            page.goto(f"{site.url}/jobs/{job.id}")
            load_ms = (time.monotonic() - began) * 1000
            print(f"{name:<28}{load_ms:>10.0f}{longest_stall(page):>27.0f}{live:>7.0f}")


def longest_stall(page):
    page.wait_for_timeout(300)
    return page.evaluate("stall")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1000)
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as directory, running_site(Path(directory, "data")) as site:
        time_fleet(site, Path(directory), args.hosts)
        time_transcripts(site)


if __name__ == "__main__":
    main()
