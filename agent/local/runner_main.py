"""A runner's process: it warms up, waits for a line that names its working directory, and runs the job.

The job directory is its argument. It exits 0 exactly when it has written `result.json` there.
"""

import importlib
import json
import os
import sys
from pathlib import Path

from gpudoctor.agent.local.signal_scope import SHARED_PIDS_VARIABLE, confine_signals
from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.kinds import run
from gpudoctor.jobs.runner import cancel_on_signals, import_ahead, run_in_this_process

# A local job imports these late, so that its program starts sooner. A waiting runner has the time.
_WARM_UP = (
    "ctypes",
    "gpudoctor.diagnosis.catalog.cuda",
    "gpudoctor.jobs.kinds.run.steps",
    "gpudoctor.records",
)


def _write_output(chunk: bytes) -> None:
    sys.stdout.buffer.write(chunk)
    sys.stdout.buffer.flush()


def main(directory: JobDirectory) -> int:
    if os.environ.pop(SHARED_PIDS_VARIABLE, None):
        confine_signals()
    for module in _WARM_UP:
        importlib.import_module(module)
    import_ahead(run.KIND)
    if not (line := sys.stdin.readline()):
        return 1
    cancel = cancel_on_signals()
    try:
        os.chdir(json.loads(line))
        os.environ["PWD"] = os.getcwd()
        run_in_this_process(
            directory.read_spec(), directory, output=_write_output, cancel=cancel, preflighted=True
        )
    except (GpuDoctorError, OSError) as error:
        print(f"gpudoctor: {error}", file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # Python's own shutdown would only delay the result.
    os._exit(main(JobDirectory(Path(sys.argv[1]))))
