import pytest

from gpudoctor.checks import preflight
from gpudoctor.checks.expectations import FleetExpectations
from gpudoctor.checks.probes.fleet import Disk, Resources
from gpudoctor.checks.rules.host import disk
from gpudoctor.errors import UsageError
from support.driver import NOT_SUPPORTED, Error
from support.health import by_id

BAD_ECC = {"ecc": [0, 1, 0, 1]}


@pytest.mark.parametrize(
    ("setting", "id", "status"),
    [
        ("gpu_count = 2\ngpu_model = 'h200'", "fleet.gpus", "pass"),
        ("gpu-count = 8", "fleet.gpus", "fail"),
        ("gpu_count = 0", "fleet.gpus", "fail"),
        ("gpu_model = 'H20'", "fleet.gpus", "fail"),
        ("versions.driver = '>=580.65,<590'\nversions.driver-cuda = '==13.*'", "fleet.versions", "pass"),
        ("versions.driver = '<580.65'", "fleet.versions", "fail"),
        ("versions.ncu = '>=2020'", "fleet.versions", "fail"),
        ("min_free_disk_gib = 0.001", "host.disk", "pass"),
        ("min_free_disk_gib = 1e9", "host.disk", "fail"),
        ("disk_paths = ['/not-mounted']", "host.disk", "fail"),
        ("min_total_memory_gib = 120", "host.memory", "pass"),
        ("min_total_memory_gib = 250", "host.memory", "fail"),
        ("min_free_memory_gib = 100", "host.memory", "fail"),
    ],
)
def test_the_host_is_held_to_what_is_declared(node, setting, id, status):
    node.cards({}, {})
    node.settings(f"[fleet]\n{setting}")
    report = node.report(only=[id])
    assert (report.checks[0].status, report.ok) == (status, status == "pass")
    assert bool(report.checks[0].fix) is (status == "fail")


def test_memory_that_a_job_has_filled_only_warns(node):
    node.write("proc/meminfo", "MemTotal: 134217728 kB\nMemAvailable: 200000 kB\n")
    assert node.result("host.memory").status == "warn"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[fleet]\ngpu_cuont = 8", "Did you mean 'gpu_count'?"),
        ("[fleet]\ngpu_count = 'eight'", "gpu_count has a bad value"),
        ("[fleet]\ngpu_count = -1", "not negative"),
        ("[fleet]\nxid_window_minutes = nan", "finite"),
        ("[fleet]\npcie_width = 15", "lanes"),
        ("[fleet]\ndisk_paths = ['scratch']", "full paths"),
        ("[fleet.versions]\ndrvier = '>=580'", "Did you mean 'driver'?"),
        ("[fleet.versions]\ndriver = '580'", "Give a range"),
        ("[fleet.versions]\ndriver = ''", "Give a range"),
        ("[checks]\ngpu.xids = 'require'", "Did you mean 'gpu.xid'?"),
        ("[checks]\ngpu.xid = 'silent'", "Did you mean 'silence'?"),
        ("[checks]\ngpu.xid = false", "Choose from: info, require, silence, strict"),
        ("[checks]\ngpu.xid = ['silence', 'strict']", "do not go together"),
        ("[checks]\ngpu.xid = 'info'\n'gpu.xid' = 'strict'", "twice"),
    ],
)
def test_a_mistake_in_the_settings_is_an_error_with_advice(node, text, advice):
    node.settings(text)
    with pytest.raises(UsageError) as raised:
        node.report(only=["host.disk"])
    assert advice in str(raised.value)


@pytest.mark.parametrize(
    ("card", "setting", "status", "level", "problems"),
    [
        (BAD_ECC, "gpu.ecc = 'silence'", "skip", "info", []),
        (BAD_ECC, "gpu.ecc = 'info'", "fail", "info", []),
        (BAD_ECC, "gpu.ecc = ['strict', 'require']", "fail", "fatal", ["gpu.ecc"]),
        ({}, "gpu.ecc = ['strict', 'require']", "pass", "fatal", []),
        ({"ecc": NOT_SUPPORTED}, "gpu.ecc = 'require'", "unknown", "fatal", ["gpu.ecc"]),
        ({"persistence": 0}, "gpu.persistence = 'strict'", "fail", "fatal", ["gpu.persistence"]),
    ],
)
def test_an_override_reaches_level_readiness_and_the_gpus_alike(node, card, setting, status, level, problems):
    node.cards({}, card)
    node.settings(f"[checks]\n{setting}")
    report = node.report(only=())
    result = by_id(report)[setting.split()[0]]
    assert (result.status, result.level) == (status, level)
    assert [gpu.problems for gpu in report.gpus] == [[], problems]
    assert report.ok is report.ready["fleet"] is (not problems)


def test_an_override_sets_the_exit_status(node):
    node.cards(BAD_ECC)
    assert node.command().returncode == 1
    node.settings("[checks]\ngpu.ecc = 'silence'")
    assert node.command().returncode == 0


def test_a_required_tool_is_needed_to_stay_in_service(node):
    node.settings("[checks]\ntools.ncu = 'require'")
    report = node.report(only=())
    assert (by_id(report)["tools.ncu"].level, report.ready["fleet"]) == ("fatal", False)


def test_a_jobs_preflight_obeys_overrides(node, monkeypatch):
    monkeypatch.setenv("GPUDOCTOR_CONFIG", str(node.config))
    node.cards(init=Error(18))
    assert not preflight(["run"], env=node.env).ok
    node.settings("[checks.driver]\ngpu = 'info'\nmodule = 'silence'\nlibcuda = 'info'")
    assert preflight(["run"], env=node.env).ok


@pytest.mark.parametrize(
    ("total_mib", "free_mib", "inodes", "status"),
    [
        (100_000, 900, None, "fail"),
        (100_000, 2000, 5, "fail"),
        (100_000, 2000, None, "pass"),
        (64, 60, 999, "pass"),
    ],
)
def test_by_default_only_a_nearly_full_disk_fails(total_mib, free_mib, inodes, status):
    found = Resources([Disk("/tmp", None, total_mib << 20, free_mib << 20, inodes)], {})
    assert disk.judge(found, FleetExpectations()).status == status
