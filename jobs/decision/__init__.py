"""Decides each verdict, once. Nothing in this package starts a process, reads a file or changes its input.

job.py          `decide`: from a job's record to its result, by way of the rules of the job's kind
transcript.py   the same for a saved transcript
assessment.py   what the rules add to, and which conclusion takes precedence
as_result.py    the one place where an assessment becomes a result
"""
