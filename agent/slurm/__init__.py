"""The bridge to Slurm: a login node submits each attempt, and a compute node runs it as an agent would.

On the login node    bridge.py, submission.py, then relay.py, which asks queue.py and exit_states.py
Between the two      handover.py, a directory on the shared file system
On the compute node  node.py, with preflight.py and node_link.py
"""
