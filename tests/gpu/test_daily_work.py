"""Over SSH, with CMake and through the pytest plugin, the diagnoses are those of a plain local job."""

import os
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from support import CORPUS, EXAMPLES, gpudoctor_json, slow_programs
from support.sshd import running_sshd

pytestmark = pytest.mark.gpu

STICKY = """import pytest, torch
def test_no_gpu():
    assert torch.ones(2).sum() == 2
def test_index():
    torch.zeros(4, device="cuda")[torch.tensor([9], device="cuda")] = 1
def test_graph():
    x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x * 2
    graph.replay()
    assert y.sum() == 16
def test_after():
    assert torch.ones(2, device="cuda").sum() == 2
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with running_sshd(tmp_path_factory.mktemp("host")) as running:
        running.configure(LD_LIBRARY_PATH=os.environ.get("LD_LIBRARY_PATH", ""))
        yield running


@pytest.mark.parametrize(
    ("directory", "words", "expected"),
    [
        (EXAMPLES, "-- faults.cu oob", ("out-of-bounds", "faults.cu", 17, None)),
        (EXAMPLES, "-- races.cu sum", ("race", "races.cu", 16, None)),
        (CORPUS / "programs/cm", "-- .", ("out-of-bounds", "src/saxpy.cu", 4, "saxpy_odd")),
        (CORPUS / "programs/cm", "--bin test_reduce -- .", ("race", "src/reduce.cu", 8, None)),
        (
            CORPUS / "programs/kern",
            "-- python3 -m pytest tests",
            ("out-of-bounds", "mykernels/ops.py", 7, "tests/test_ops.py::test_scale[1000]"),
        ),
    ],
)
def test_triage_over_ssh(host, directory, words, expected):
    status, result = gpudoctor_json("triage", *host.flags, *words.split(), cwd=directory, timeout=170)
    assert status == 86, result
    assert tuple(result["findings"][0][name] for name in ("category", "file", "line", "test")) == expected


@pytest.mark.parametrize("name", ["sync", "torch-loader"])
def test_trace_over_ssh(host, name):
    case = slow_programs.CASES[name]
    words = case.command.replace("./slow", "slow.cu").split()
    slow_programs.assert_right(
        case, gpudoctor_json("trace", *host.flags, *words, cwd=EXAMPLES, timeout=170)[1]
    )


def failures(directory, *options):
    """Run by a `python3` that has PyTorch and gpudoctor."""
    command = ["python3", "-m", "pytest", "--gpudoctor", "--junitxml=report.xml", *options]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=170)
    assert done.returncode == 1, done.stdout + done.stderr
    cases = ElementTree.parse(directory / "report.xml").iter("testcase")
    return {case.get("name"): case[0].text for case in cases if len(case)}


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_the_plugin_fails_exactly_the_faulty_test(tmp_path, options):
    failed = failures(shutil.copytree(CORPUS / "programs/kern", tmp_path / "kern"), *options)
    assert list(failed) == ["test_scale[1000]"], failed
    assert "ops.py:7" in failed["test_scale[1000]"]


@pytest.mark.parametrize("mode", ["all", "failures"])
def test_a_sticky_error_fails_one_test_and_a_graph_none(tmp_path, mode):
    (tmp_path / "test_sticky.py").write_text(STICKY)
    failed = failures(tmp_path, f"--gpudoctor-mode={mode}")
    assert list(failed) == ["test_index"], failed
    assert failed["test_index"].startswith("assert")
