import re
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support import require
from support.driver import UNKNOWN, Error, uuid


@pytest.mark.parametrize(
    ("card", "word", "nagios", "npd", "start"),
    [
        ({}, "OK", 0, 0, "Nothing fatal"),
        ({"persistence": 0}, "WARNING", 1, 0, "gpu.persistence: GPU 0"),
        (
            {"temperature": 90, "persistence": 0, "ecc": UNKNOWN},
            "CRITICAL",
            2,
            1,
            "gpu.temperature (+2): GPU 0",
        ),
        ({"ecc": UNKNOWN}, "UNKNOWN", 3, 2, "gpu.ecc: GPU 0"),
    ],
)
def test_each_monitor_gets_its_own_exit_status(node, card, word, nagios, npd, start):
    node.cards({"name": "A | B", **card})
    done = node.command("--format", "nagios")
    text, figures = done.stdout.split("|")
    assert done.returncode == nagios and text.startswith(f"GPUDOCTOR {word} - {start}")
    assert re.fullmatch(r"( \w+=\d+;;;0)+", figures.splitlines()[0])
    done = node.command("--format", "npd")
    assert done.returncode == npd and done.stdout.startswith(start)
    assert len(done.stdout.encode()) <= 80 and done.stdout.count("\n") == 1


def test_npds_line_is_cut_between_characters(node):
    node.cards({"name": "é" * 40})
    node.settings("[fleet]\ngpu_model = 'H100'")
    line = node.command("--format", "npd").stdout
    assert line.endswith("é...\n") and len(line.encode()) <= 80


@pytest.mark.parametrize(("format", "status"), [("nagios", 3), ("npd", 2)])
def test_a_doctor_that_cannot_run_or_checks_nothing_is_unknown_to_a_monitor(node, format, status):
    node.cards(init=Error(9))
    done = node.command("--format", format, "--skip", "driver.gpu")
    assert done.returncode == status and "No check that fleet needs" in done.stdout
    assert node.command("--format", format, "--output", node.root / "none/out").returncode == status
    done = node.command(f"--format={format}", "--no-such-flag")
    assert done.returncode == status and "--no-such-flag" in done.stdout
    node.settings("[flete]")
    done = node.command("--format", format)
    assert done.returncode == status and done.stdout.count("\n") == 1


def test_metrics_that_cannot_be_written_do_not_look_like_an_unhealthy_host(node):
    assert node.command("--format", "prometheus", "--output", node.root / "none/out").returncode == 2


def test_metrics_satisfy_promtool_and_replace_the_old_file_in_one_step(node):
    name = 'NVIDIA "H200" \\n é'
    node.cards({"name": name}, {"rows": [0, 1, 1, 0]})
    output = node.write("textfile/gpudoctor.prom", "# HELP gpudoctor_ok old")
    with output.open() as scrape_in_progress:
        assert node.command("--format", "prometheus", "--output", output).returncode == 1
        assert scrape_in_progress.read() == "# HELP gpudoctor_ok old"
    assert list(output.parent.iterdir()) == [output]
    with output.open() as metrics:
        subprocess.run([require("promtool"), "check", "metrics"], stdin=metrics, check=True, timeout=60)
    families = {family.name: family.samples for family in text_string_to_metric_families(output.read_text())}
    assert [(s.labels["uuid"], s.labels["name"], s.value) for s in families["gpudoctor_gpu_problems"]] == [
        (uuid(0), name, 0),
        (uuid(1), "NVIDIA H200", 1),
    ]
    failing = [
        s.labels["check"]
        for s in families["gpudoctor_check_status"]
        if s.labels["status"] == "fail" and s.value
    ]
    assert (failing, families["gpudoctor_ok"][0].value) == (["gpu.remapped-rows"], 0)
    assert "gpudoctor_ready" not in families, "a purpose that was checked in part is neither 0 nor 1"
