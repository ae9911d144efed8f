"""Real agents as processes, and a fleet of them around a real coordinator."""

import contextlib
import json
import os
import signal
import subprocess

import psutil

from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote import Client
from gpudoctor.remote.signals import ECHO_S
from support import GPUDOCTOR, gpudoctor, gpudoctor_json, missing, require, wait_until
from support.coordinator import running_coordinator

# Prefixes of a command. The first covers part of /proc, as NVIDIA's container runtime does.
_COVER = "d=/proc/driver; [ -d $d/nvidia ] && d=$d/nvidia; mount --bind $d $d"
COVERED = ["unshare", "--mount", "sh", "-c", f'{_COVER} && exec "$@"', "-"]
AS_USER = ["unshare", "--user", "--map-user=10001", "--map-group=10001"]


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode())


def shell(script, **fields):
    """A job that needs no GPU, unless `gpus` says so."""
    return JobSpec("run", ["sh", "-c", script], **{"gpus": 0, **fields})


def require_sandbox():
    trial = [require("bwrap"), "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    if subprocess.run(trial, capture_output=True).returncode:
        missing("bubblewrap cannot make namespaces here")


def processes_with(word):
    """Living processes with `word` as an argument. A test makes it up, so they are the test's own."""
    return [
        process for process in psutil.process_iter(["cmdline"]) if word in (process.info["cmdline"] or ())
    ]


class Agent:
    """`config` is the text of its `[agent]` table."""

    def __init__(self, fleet, name, *args, config="", env=None, state_dir=None, launcher=GPUDOCTOR):
        self.name = name
        self.state_dir = state_dir or fleet.directory / f"{name}-state"
        self.config = fleet.directory / f"{name}.toml"
        self.config.write_text(f"[agent]\n{config}")
        self.log = fleet.directory / f"{name}.log"
        self.argv = [
            *launcher,
            "agent",
            "--name",
            name,
            "--state-dir",
            self.state_dir,
            "--config",
            self.config,
            *args,
        ]
        self.env = {
            **os.environ,
            "GPUDOCTOR_URL": fleet.url,
            "GPUDOCTOR_TOKEN": fleet.agent_token,
            **(env or {}),
        }
        self.process = None

    def start(self):
        self._log_start = self.log.stat().st_size if self.log.exists() else 0
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.argv, env=self.env, stderr=log, cwd=self.log.parent)
        return self

    def events(self, name):
        """What it has logged under that name since it last started."""
        lines = self.log.read_bytes()[self._log_start :].splitlines(keepends=True)
        events = [json.loads(line) for line in lines if line.startswith(b"{") and line.endswith(b"\n")]
        return [event for event in events if event["event"] == name]

    def wait_until_ready(self):
        wait_until(
            lambda: self.events("host-checked") or self.process.poll() is not None, 90, "the first report"
        )
        assert self.process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Cancels its jobs."""
        for number, patience_s in ((signal.SIGTERM, 2 * ECHO_S), (signal.SIGINT, 8), (signal.SIGKILL, 10)):
            self.process.send_signal(number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(patience_s)
                return


class Fleet:
    def __init__(self, directory, coordinator):
        self.directory = directory
        self.coordinator = coordinator
        self.url = coordinator.url
        self.agent_token, self.token = coordinator.token("agent"), coordinator.token("admin")
        self.env = {"GPUDOCTOR_URL": self.url, "GPUDOCTOR_TOKEN": self.token}
        self.client = Client(self.url, self.token, reconnect_s=60)
        self.agents = []

    def agent(self, name="gpu1", *args, sandboxed=False, **options):
        """An agent that has yet to start. Unless `sandboxed` insists, it sandboxes only where it can."""
        if sandboxed:
            require_sandbox()
        self.agents.append(
            Agent(self, name, *args, *([] if sandboxed else ["--allow-unsandboxed"]), **options)
        )
        return self.agents[-1]

    def start_agent(self, *args, **options):
        return self.agent(*args, **options).start().wait_until_ready()

    def submit(self, spec, **options):
        return self.client.submit(spec, **options).id

    def output(self, job_id):
        return b"".join(self.client.follow(job_id, live=False)).decode()

    def ended(self, job_id, timeout=90):
        job = self.client.wait(job_id, timeout)
        assert job.result, f"the job is still {job.state}: {job.waiting}"
        return job

    def run(self, spec, **options):
        """The job once it has ended, and its output."""
        job = self.ended(self.submit(spec, **options))
        return job, self.output(job.id)

    def started(self, spec, **options):
        """The id of a job that has printed something."""
        job_id = self.submit(spec, **options)
        wait_until(lambda: self.output(job_id), 60, "the job's first output")
        return job_id

    def cli(self, *args, env=None, **options):
        return gpudoctor(*args, env=self.env | (env or {}), **options)

    def json(self, command, *args, env=None, **options):
        return gpudoctor_json(command, *args, env=self.env | (env or {}), **options)

    def spawn(self, *args, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen([*GPUDOCTOR, *args], env=os.environ | self.env | (env or {}), **options)

    def close(self):
        for agent in self.agents:
            if agent.process:
                agent.stop()
        self.client.close()


@contextlib.contextmanager
def running_fleet(directory, **settings):
    """`settings` are the coordinator's."""
    with (
        running_coordinator(directory / "coordinator", **settings) as coordinator,
        contextlib.closing(Fleet(directory, coordinator)) as fleet,
    ):
        yield fleet
