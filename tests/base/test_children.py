import subprocess
import sys

import psutil

from support import wait_until

EXIT_WHILE_STARTING = """
import subprocess, threading, time
from gpudoctor.process import run_child

started = threading.Event()

class SlowToReturn(subprocess.Popen):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        print(self.pid, flush=True)
        started.set()
        time.sleep(0.2)

subprocess.Popen = SlowToReturn
threading.Thread(target=run_child, args=(["sleep", "30"],), kwargs={"timeout_s": 30}, daemon=True).start()
started.wait()
"""


def test_a_child_that_is_just_starting_does_not_outlive_the_process():
    pid = int(subprocess.check_output([sys.executable, "-c", EXIT_WHILE_STARTING], timeout=30))
    wait_until(lambda: not psutil.pid_exists(pid), 10, "the child to end")
