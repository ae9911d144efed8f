"""Runs attempts on this host.

    executor.py    reserves the GPUs (gpus.py) and takes a waiting runner (standby.py)
    execution.py   unpacks the inputs, and sees the runner through, within the host's limits (policy.py)
    runner.py      the runner's process, in its sandbox (sandbox.py, mounts.py, environment.py)

On its way to the spool, output is masked and capped, and files pass through artifacts.py.
"""
