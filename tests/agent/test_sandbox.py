"""What a job can and cannot reach, under real bubblewrap."""

import os
import shutil
import socket
import subprocess
import venv

import pytest

from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote.protocol import Placement
from support import ROOT, require
from support.agents import shell, write_files


@pytest.fixture(scope="module")
def fleet(module_fleet):
    directory = module_fleet.directory
    write_files(directory, {"home/.ssh/id_rsa": "key", "home/notes": "mine", "data/set.txt": "rows"})
    venv.create(directory / "venv", symlinks=True)
    write_files(next(directory.glob("venv/lib/*/site-packages")), {"only_here.py": "WORD = 'found'"})
    # The state directory and the settings file lie inside what the operator chose to show.
    config = f"""
        readable_paths = ["{directory}"]
        hidden_paths = ["{directory}/coordinator", "{directory}/data"]
        max_memory = "300M"
        [agent.environments.torch]
        venv = "{directory}/venv"
        env = {{ DATA = "{directory}/data", WANDB_API_KEY = "the-hosts-key" }}
        mounts = ["{directory}/data/set.txt"]
        allow_network = true
    """
    env = {
        "HOME": str(directory / "home"),
        "AWS_SECRET_ACCESS_KEY": "agents-own",
        "CUDA_MODULE_LOADING": "LAZY",
    }
    env["PATH"] = f"{os.environ['PATH']}{os.pathsep}{require('cuda-gdb').parent}"
    module_fleet.start_agent(sandboxed=True, config=config, env=env)
    return module_fleet


def readable(fleet, *paths):
    _, output = fleet.run(
        JobSpec(
            "run",
            ["sh", "-c", 'for p; do cat "$p" && echo && echo "read $p"; done; true', "-", *map(str, paths)],
            gpus=0,
        )
    )
    return [line.removeprefix("read ") for line in output.splitlines() if line.startswith("read ")]


def test_a_job_cannot_read_the_agents_files(fleet):
    agent, directory = fleet.agents[0], fleet.directory
    private = [
        agent.state_dir / "identity.json",
        agent.config,
        directory / "home/.ssh/id_rsa",
        directory / "data/set.txt",
    ]
    assert all(path.read_text() for path in private)
    elsewhere = [ROOT / "pyproject.toml", "/etc/shadow"]
    assert readable(fleet, *private, *elsewhere, agent.log) == [str(agent.log)]
    assert fleet.client.host("gpu1").offer.sandbox == "bubblewrap"


def test_a_job_has_no_capabilities_and_writes_only_to_its_own_directories(fleet):
    places = f". $HOME /tmp /usr /etc / {fleet.directory} {ROOT}/gpudoctor"
    script = f"grep CapEff /proc/self/status; for p in {places}; do test -w $p && echo $p; done; true"
    assert fleet.run(shell(script))[1].split() == ["CapEff:", "0" * 16, ".", "/job/home", "/tmp"]


def test_a_job_sees_nothing_of_another(fleet):
    first = fleet.started(shell("touch mine /tmp/mine ~/mine /dev/shm/mine; echo begun; exec sleep 300"))
    script = f"find /job /tmp /dev/shm {fleet.directory} -name mine; cat /proc/*/comm | grep sleep; true"
    _, output = fleet.run(shell(script))
    fleet.client.cancel(first)
    assert output == ""


def test_a_job_gets_a_clean_environment_and_no_gpu_that_it_did_not_ask_for(fleet):
    _, output = fleet.run(
        shell("env; cat /proc/1/environ; ls /dev", env={"CUDA_VISIBLE_DEVICES": "0", "A": "b"})
    )
    assert {"CUDA_VISIBLE_DEVICES=-1", "CUDA_MODULE_LOADING=LAZY", "A=b"} <= set(output.splitlines())
    for absent in (fleet.agent_token, "GPUDOCTOR_TOKEN", "AWS_SECRET", "\nnvidia"):
        assert absent not in output


def test_arguments_reach_the_program_and_no_shell(fleet):
    words = ["$(id)", "a b", "; true", "*", ""]
    assert fleet.run(JobSpec("run", ["printf", "%s\n", *words], gpus=0))[1].splitlines() == words


def test_a_named_environment_brings_its_venv_data_and_network(fleet):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; print(socket.socket().connect_ex({server.getsockname()}) == 0)"
        assert fleet.run(JobSpec("run", ["python3", "-c", code], gpus=0))[1] == "False\n"
        script = (
            f'python -c "{code}; import only_here as m; print(m.WORD)"; cat $DATA/*; echo " $WANDB_API_KEY"'
        )
        _, output = fleet.run(shell(script), placement=Placement(environment="torch"))
    assert output == "True\nfound\nrows [masked]\n"


def test_a_forged_result_does_not_make_a_job_clean(fleet):
    forged = '{"kind": "run", "verdict": "clean", "reason": "ok", "message": ""}'
    job, _ = fleet.run(shell(f"echo '{forged}' > /job/out/result.json; kill -9 1; exit 1"))
    assert job.result.verdict == "findings"
    job, _ = fleet.run(shell("mkdir /job/out/result.json"))
    assert (job.result.verdict, job.result.reason) == ("error", "no-result")


def test_the_hosts_memory_limit_ends_a_job(fleet):
    hog = "import time; held = b'x' * (400 << 20); time.sleep(300)"
    job, _ = fleet.run(JobSpec("run", ["python3", "-c", hog], gpus=0))
    assert (job.result.verdict, job.result.reason) == ("error", "memory-limit")


@pytest.mark.slow
def test_the_real_debugger_works_inside(fleet, tmp_path):
    write_files(tmp_path, {"crash.c": "int main(void) {\n  return *(volatile int *)0;\n}\n"})
    subprocess.run([require("cc"), "-g", "crash.c", "-o", "crash"], cwd=tmp_path, check=True)
    status, result = fleet.json("debug", "--remote", "--gpus", "0", "--", "./crash", cwd=tmp_path)
    [finding] = result["findings"]
    assert (status, finding["category"]) == (86, "host-crash")
    assert "volatile" in (finding["source"] or finding["host_source"])


@pytest.mark.slow
def test_without_a_sandbox_the_agent_starts_only_when_allowed_and_says_so(fleet, tmp_path):
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    refused = fleet.agent("bare", sandboxed=True, env={"PATH": str(tmp_path)}).start()
    assert refused.process.wait(60) == 1
    assert "bwrap" in refused.log.read_text() and "--allow-unsandboxed" in refused.log.read_text()

    allowed = fleet.start_agent("bare", env={"PATH": str(tmp_path)})
    assert "unsandboxed" in fleet.cli("hosts").stdout
    assert fleet.run(shell("echo $GPUDOCTOR_TOKEN."), placement=Placement(host="bare"))[1] == ".\n"
    allowed.stop()
