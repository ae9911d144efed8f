"""Without a GPU the real sanitizer checks nothing, so this stand-in replays its logs.

An environment variable with a tool's name chooses that tool's recording.
"""

import sys

from support import CORPUS

REPLAY = f"""#!{sys.executable}
import json, os, shutil, subprocess, sys
if "--help" in sys.argv:
    sys.exit(print("--tool --padding"))
if "--log-file" not in sys.argv:
    sys.exit(print("Version 2025.3.1.0"))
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


# This one runs its program, whose "kernels" add their own reports to the log: see `support.simulated_gpu`.
WRAPPER = f"""#!{sys.executable} -IS
import os, subprocess, sys
if "--log-file" not in sys.argv:
    sys.exit(print("Version 2025.3.1.0 --tool --padding"))
at = sys.argv.index("--log-file")
with open(log := sys.argv[at + 1], "w") as file:
    file.write("========= COMPUTE-SANITIZER\\n")
tool = sys.argv[sys.argv.index("--tool") + 1]
code = subprocess.run(sys.argv[at + 2 :], env=os.environ | {{"SANITIZER_LOG": log, "TOOL": tool}}).returncode
errors = open(log).read().count("========= \\n")
with open(log, "a") as file:
    if not os.path.exists(log + ".used"):
        file.write("========= Error: Target application terminated before first instrumented API call\\n")
        sys.exit(255)
    os.remove(log + ".used")
    if code < 0:
        file.write("========= Error: process didn't terminate successfully\\n")
    if code:
        file.write("========= Target application returned an error\\n")
    if tool == "racecheck":
        file.write("========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)\\n")
    else:
        file.write(f"========= ERROR SUMMARY: {{errors}} errors\\n")
sys.exit(86 if errors else abs(code))
"""


def install_stand_in(directory, script=REPLAY):
    directory.mkdir(exist_ok=True)
    (directory / "compute-sanitizer").write_text(script)
    (directory / "compute-sanitizer").chmod(0o755)
    return directory
