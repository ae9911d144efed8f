"""Text in, findings out. Nothing here gives a verdict: `gpudoctor.jobs.decision` does that.

reader.py        splits a transcript among the parsers, and returns an Observation (observation.py)
parsers/         one package for each tool's output
program/         what a program prints of its own failure
catalog/         the known problems, as data
evidence.py      findings, launches and stops, as they appear in a result
lookup.py        the meaning of a CUDA error or an Xid
"""
