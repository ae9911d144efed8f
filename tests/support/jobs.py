"""Running a job as an agent does, with no preflight."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from gpudoctor.jobs.directory import JobDirectory


def run_one_shot(spec, workdir):
    directory = JobDirectory(Path(tempfile.mkdtemp(prefix="job-", dir=workdir)))
    directory.write_spec(spec)
    argv = [sys.executable, "-m", "gpudoctor.agent.local.runner_main", directory.path]
    done = subprocess.run(argv, input=json.dumps(str(workdir)).encode(), capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return directory.read_result()
