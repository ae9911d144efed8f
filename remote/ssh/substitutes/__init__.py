"""Pure Python in place of gpudoctor's compiled dependencies, so that one copy runs on any SSH host.

Each has only what a job or the doctor uses. tests/ssh/test_substitutes.py holds them to the originals.
"""
