"""The driver's Xid codes. Their table is in `gpudoctor.checks.xids`, because the doctor needs it too."""

from gpudoctor.checks.xids import KNOWN_CODES, Xid, describe_xid
from gpudoctor.diagnosis.catalog import KnownProblem


def as_problem(xid: Xid) -> KnownProblem:
    return KnownProblem(f"xid.{xid.code}", "note", xid.kind.meaning, xid.kind.action, codes=(xid.code,))


PROBLEMS = tuple(as_problem(describe_xid(code)) for code in KNOWN_CODES)
