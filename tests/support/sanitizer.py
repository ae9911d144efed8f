"""Without a GPU the real sanitizer checks nothing, so this stand-in replays its logs.

An environment variable with a tool's name chooses that tool's recording.
"""

import sys

from support import CORPUS

REPLAY = f"""#!{sys.executable}
import json, os, shutil, subprocess, sys
if "--help" in sys.argv:
    sys.exit(print("--tool --padding"))
after = dict(zip(sys.argv, sys.argv[1:]))
tool = "unpadded" if after.get("--padding") == "0" else after["--tool"]
with open(tool + ".call", "w") as call:
    json.dump([sys.argv[1:], os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING")], call)
recording = os.environ.get(tool, after["--tool"] + "-clean")
path = recording if "/" in recording else f"sanitize/{{recording}}.txt"
shutil.copy(os.path.join({str(CORPUS)!r}, path), after["--log-file"])
if "RUN" in os.environ:
    subprocess.run(sys.argv[-1:])
sys.exit(int(os.environ.get("STATUS", 0)))
"""


def install_stand_in(directory):
    directory.mkdir(exist_ok=True)
    (directory / "compute-sanitizer").write_text(REPLAY)
    (directory / "compute-sanitizer").chmod(0o755)
    return directory
