"""What stands in for compiled packages on an SSH host must agree with them."""

import dataclasses
import os
import re
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import msgspec
import psutil
import pytest

from gpudoctor.diagnosis import kernel_names
from gpudoctor.jobs.processes import HookEvent
from gpudoctor.jobs.spec import DebugOptions, Expectations, ExpectedFile, JobSpec
from gpudoctor.remote.ssh.runtime import LIBRARIES, SUBSTITUTES, runtime_files
from gpudoctor.remote.ssh.substitutes import demangler
from gpudoctor.remote.ssh.substitutes import msgspec as plain_msgspec
from gpudoctor.remote.ssh.substitutes import psutil as plain_psutil
from support import CORPUS, require, wait_until

SPEC = JobSpec(
    "debug",
    ["a", ""],
    env={"A": "b"},
    debug=DebugOptions(breaks=["a.cu:1"], block="1"),
    expect=Expectations(files=[ExpectedFile("a", "b")], rtol=0.5),
    options={"budget": 1.5, "names": ["a"]},
)
VALUES = [0, 7, 1.0, 1.5, True, None, "7", "1.5", "x", "", "true", "0", [], [1], ["1"], {"a": "b"}, {"a": 1}]


def assert_alike(function, *arguments, **options):
    def outcome(library):
        try:
            return repr(attrgetter(function)(library)(*arguments, **options))
        except library.DecodeError:
            return "refused"

    assert outcome(plain_msgspec) == outcome(msgspec), arguments


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("hint", [int, float, bool, str, int | None, list[int], list[str], dict[str, str]])
def test_values_are_converted_or_refused_as_by_msgspec(hint, strict):
    for value in VALUES:
        assert_alike("convert", value, hint, strict=strict)


def test_a_spec_and_the_hooks_events_are_read_as_by_msgspec():
    assert plain_msgspec.convert(dataclasses.asdict(SPEC), JobSpec) == SPEC
    for line in [
        b'{"event": "a", "line": 3, "new": 1}',
        b'{"event": 1}',
        b"{}",
        b"[]",
        b'{"event": "a"',
        b"\xff",
    ]:
        assert_alike("json.decode", line, type=HookEvent)


def test_processes_are_seen_as_by_psutil(tmp_path):
    odd = tmp_path / "a) Z (b"
    odd.symlink_to(require("sleep"))
    with subprocess.Popen(["sh", "-c", '"$0" 60 & "$0" 60; wait', odd], env={"A": "b=c\n\udcff"}) as shell:
        real = psutil.Process(shell.pid)
        wait_until(lambda: [child.name() for child in real.children()] == [odd.name] * 2)
        children = plain_psutil.Process(shell.pid).children()
        assert {child.pid for child in children} == {child.pid for child in real.children()}
        assert {*children, plain_psutil.Process(shell.pid)} <= {
            *plain_psutil.Process(os.getpid()).children(True)
        }
        for child in children:
            twin = psutil.Process(child.pid)
            assert (child.environ(), child.num_threads()) == (twin.environ(), twin.num_threads())
            assert child.status() != plain_psutil.STATUS_ZOMBIE
            child.send_signal(9)
        wait_until(lambda: plain_psutil.Process(shell.pid).status() == plain_psutil.STATUS_ZOMBIE)
    with pytest.raises(plain_psutil.Error):
        children[0].send_signal(9)


def test_the_recorded_kernels_get_the_same_names(monkeypatch):
    require("c++filt")
    text = "".join(
        path.read_text(errors="replace") for path in CORPUS.glob("*/*") if path.suffix in (".txt", ".log")
    )
    symbols = sorted(set(re.findall(r"\b_[ZR][\w$.]+", text)))
    assert len(symbols) > 10 and any(symbol.startswith("_R") for symbol in symbols)
    name = kernel_names.kernel_name.__wrapped__
    expected = {symbol: name(symbol) for symbol in symbols}
    for package in ("pycxxfilt", "multi_demangle"):
        monkeypatch.setitem(sys.modules, package, demangler)
    assert {symbol: name(symbol) for symbol in symbols} == expected


def test_what_runs_on_the_host_uses_nothing_that_is_not_sent():
    """The rest of `remote`, the formats, `explain` and the logs run only on a client."""
    on_host = r"gpudoctor/(?!api|logs|remote/(?!ssh/)|jobs/formats/(?!text)|diagnosis/json_logs).*\.py"
    sources = {
        name: Path(path).read_text() for name, path in runtime_files().items() if re.fullmatch(on_host, name)
    }
    own = "\n".join(text for name, text in sources.items() if not re.search("/(trials|python_hook)/", name))
    imported = set(re.findall(r"(?m)^ *(?:import (\w+)(?=$|\.\w+$| as )|from (\w+)[\w.]* import )", own))
    packages = {"".join(each) for each in imported} - sys.stdlib_module_names - {"tomllib"}
    assert packages - {"gpudoctor", *LIBRARIES, *SUBSTITUTES} == {"ncu_report"}  # Which is optional.
    assert set(re.findall(r"\bpsutil\.(\w+)", own)) <= set(vars(plain_psutil))
    readers = own.replace(sources["gpudoctor/records.py"], "")
    assert set(re.findall(r"\bmsgspec\.([\w.]+)", readers)) <= {*vars(plain_msgspec), "json.decode"}


@pytest.mark.slow
def test_the_recorded_jobs_get_their_right_answers_with_the_substitutes(tmp_path):
    for name, path in runtime_files().items():
        if name.removesuffix(".py") in SUBSTITUTES:
            (tmp_path / name).write_bytes(Path(path).read_bytes())
    tests = Path(__file__).parents[1] / "jobs/test_recorded_programs.py"
    command = [sys.executable, "-m", "pytest", "-q", f"{tests}::test_each_program_gets_its_right_answer"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:]
