import subprocess

import pytest

from support import gpudoctor_json

pytestmark = pytest.mark.gpu


def statuses(report):
    return {result["id"]: result["status"] for result in report["checks"]}


def test_the_report_lists_the_cards_that_nvidia_smi_lists():
    query = ["nvidia-smi", "--query-gpu=uuid,name,compute_cap,driver_version", "--format=csv,noheader"]
    rows = subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    status, report = gpudoctor_json("check", "--for", "run", "--timeout", 20)
    assert status == 0
    driver = report["versions"]["driver"]
    assert [f"{g['uuid']}, {g['name']}, {g['compute_capability']}, {driver}" for g in report["gpus"]] == rows


def test_hiding_every_gpu_is_named():
    status, report = gpudoctor_json(
        "check", "--for", "run", "--only", "driver", env={"CUDA_VISIBLE_DEVICES": "-1"}
    )
    assert status == 1
    assert statuses(report) == {"driver.gpu": "fail", "driver.libcuda": "fail", "driver.module": "pass"}
    assert "CUDA_VISIBLE_DEVICES='-1' hides every GPU" in report["checks"][0]["summary"]


def test_deep_proves_the_gpu_and_every_tool():
    steps = ["deep.kernel", "deep.sanitizer", "deep.races", "deep.cuda-gdb", "deep.ncu"]
    _, report = gpudoctor_json("check", "--only", ",".join(steps), "--timeout", 20)
    assert statuses(report) == dict.fromkeys(steps, "pass"), report["checks"]


def test_a_framework_runs_its_kernel_exactly_if_the_checks_without_imports_say_so():
    options = ["--python", "python3", "--only", "python", "--deep", "--timeout", 20]
    report = gpudoctor_json("check", *options)[1]
    static = [each for each in report["checks"] if not each["id"].endswith("-kernel")]
    failures = " ".join(each["summary"] for each in static if each["status"] in ("fail", "unknown"))
    installed = report["versions"].keys() & {"torch", "triton", "jax", "cupy", "numba"}
    ran = {name for name in installed if statuses(report)[f"python.{name}-kernel"] == "pass"}
    assert {"torch", "triton"} <= ran, report["checks"]
    assert ran == {name for name in installed if f"{name} {report['versions'][name]}" not in failures}
