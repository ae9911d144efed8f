"""Verdicts from records alone: no process runs here."""

import copy
import itertools

import pytest

from gpudoctor.diagnosis.reader import TranscriptReader
from gpudoctor.jobs.decision.job import decide
from gpudoctor.jobs.kinds import KINDS, get_kind
from gpudoctor.jobs.kinds.sanitize import OWN_CHECKS
from gpudoctor.jobs.kinds.triage import ANY_LAUNCH, QUIET_FAULTS
from gpudoctor.jobs.kinds.triage.rules import QuietFaults
from gpudoctor.jobs.record import JobRecord, ProcessExit, Skip, StepRecord
from gpudoctor.jobs.spec import Expectations, JobSpec
from gpudoctor.jobs.vocabulary import REASONS
from support import CORPUS

ILLEGAL_ACCESS = "CUDA error: an illegal memory access was encountered\n"
TOOLS = ("memcheck", "memcheck-unpadded", "racecheck", "initcheck", "synccheck")
CLEAN_LOG = "sanitize/memcheck-clean.txt"
TIMED_OUT, CANCELLED = ProcessExit(cut_by="timeout"), ProcessExit(cut_by="cancelled")


def step(name, kind, log=None, output="", ended=0):
    reader = TranscriptReader(get_kind(kind).parsers)
    reader.feed_program(output.encode())
    reader.feed((CORPUS / log).read_bytes() if log else b"")
    how = ProcessExit(ended) if isinstance(ended, int) else ended
    return StepRecord(name, ["./app"], kind, exit=how, seen=reader.finish())


def alone(output="", ended=0):
    return step("run", "run", output=output, ended=ended)


def sanitized(log=CLEAN_LOG, ended=0, tools=TOOLS):
    return [step(tool, "sanitize", log, ended=ended) for tool in tools]


def triage(*steps, **fields):
    return JobRecord(JobSpec("triage", ["./app"], **fields), list(steps))


def whole_triage(**fields):
    record = triage(alone(), *sanitized(), **fields)
    record.checked = {check.name for check in (*OWN_CHECKS, *QUIET_FAULTS)}
    return record


def test_a_triage_that_did_all_it_planned_is_clean():
    result = decide(whole_triage())
    assert (result.verdict, result.reason, result.skipped) == ("clean", "no-fault", [])


@pytest.mark.parametrize("name", ["run", *TOOLS, *(check.name for check in (*OWN_CHECKS, *QUIET_FAULTS))])
def test_a_planned_step_that_is_forgotten_rules_out_clean(name):
    record = whole_triage()
    record.steps = [each for each in record.steps if each.name != name]
    record.checked.discard(name)
    result = decide(record)
    assert (result.verdict, [skip.name for skip in result.skipped]) == ("inconclusive", [name])


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_that_recorded_nothing_is_not_clean(kind):
    assert decide(JobRecord(JobSpec(kind, ["./app"]))).verdict == "inconclusive"


def test_expectations_that_were_never_checked_rule_out_clean():
    assert decide(whole_triage(expect=Expectations(output=["ok"]))).verdict == "inconclusive"


@pytest.mark.parametrize(("reason", "verdict"), [(None, "clean"), ("partly-checked", "inconclusive")])
def test_a_skip_is_stated_whether_or_not_it_is_excused(reason, verdict):
    record = whole_triage()
    record.skipped.append(Skip(ANY_LAUNCH, "the tool is absent", reason))
    result = decide(record)
    assert (result.verdict, result.not_checked[0]) == (
        verdict,
        "Whether any kernel was launched: the tool is absent.",
    )


def test_a_program_that_launched_nothing_proves_nothing():
    record = whole_triage()
    record.facts.append(QuietFaults(launched_nothing=True))
    assert decide(record).reason == "no-kernels"


def test_a_fault_lists_the_steps_that_it_made_needless():
    result = decide(triage(alone(), *sanitized("sanitize/memcheck-oob.txt", 86, TOOLS[:1])))
    assert (result.verdict, result.findings[0].line) == ("findings", 17)
    assert {skip.why for skip in result.skipped} == {"an earlier step found a fault"}
    assert [skip.name for skip in result.skipped][:4] == list(TOOLS[1:])


def test_only_a_sanitizer_that_checked_the_program_is_said_not_to_have_reproduced_it():
    result = decide(triage(alone(ILLEGAL_ACCESS, 1), *sanitized()))
    assert (result.next_step, result.suggestion.kind) == ("The sanitizer did not reproduce it.", "debug")


@pytest.mark.parametrize("output", [ILLEGAL_ACCESS, "it failed\n"])
@pytest.mark.parametrize(
    ("log", "ended", "cause"),
    [
        ("other-versions/sanitizer-no-cuda-call.txt", 255, "nothing was checked"),
        ("other-versions/sanitizer-no-injection-lib.txt", 13, "separated from its libraries"),
        ("sanitize/memcheck-hang-terminated.txt", TIMED_OUT, "had not ended"),
        ("sanitize/memcheck-segv.txt", 11, "proves nothing"),
    ],
)
def test_a_sanitizer_that_checked_nothing_is_not_cited_as_evidence(output, log, ended, cause):
    result = decide(triage(alone(output, 1), *sanitized(log, ended, TOOLS[:1])))
    assert cause in " ".join([result.message, *result.notes])
    assert not any(
        claim in (result.next_step or "") for claim in ("did not reproduce", "saw no", "No GPU fault")
    )


@pytest.mark.parametrize("output", [ILLEGAL_ACCESS, "it failed\n"])
@pytest.mark.parametrize(
    ("fields", "is_evidence"),
    [
        ({}, True),
        ({"gpus": 0}, False),
        ({"tool_args": ["--print-level=fatal"]}, False),
        ({"tool_args": ["-s5"]}, False),
    ],
)
def test_a_blinded_sanitizer_is_not_cited_either(output, fields, is_evidence):
    result = decide(triage(alone(output, 3), *sanitized("sanitize/memcheck-exit3.txt", 3), **fields))
    assert ("saw no" in (result.next_step or "")) == is_evidence


def test_a_tools_error_outranks_another_tools_timeout():
    steps = [*sanitized(tools=TOOLS[:2]), *sanitized(ended=TIMED_OUT, tools=["racecheck"])]
    steps += sanitized("other-versions/sanitizer-no-injection-lib.txt", 13, ["initcheck"])
    assert decide(triage(alone(), *steps)).reason == "tool-broken"


def every_triage():
    """Each way for the plain run, the sanitizer and the debugger to end, with each other."""
    plain = [
        ("", 0),
        (ILLEGAL_ACCESS, 0),
        (ILLEGAL_ACCESS, 1),
        ("", 3),
        ("", -11),
        ("", TIMED_OUT),
        ("", CANCELLED),
    ]
    logs = [
        path.relative_to(CORPUS)
        for path in sorted(CORPUS.glob("*/*.txt"))
        if path.name.startswith(("memcheck", "sanitizer"))
    ]
    debugger = [[], *([step("cuda-gdb", "debug", f"debug/crash-{name}.txt")] for name in ("clean", "wild"))]
    for first, checked, debugged in itertools.product(
        [alone(*each) for each in plain], [sanitized(log, tools=TOOLS[:1]) for log in logs], debugger
    ):
        yield triage(first, *checked, *debugged)


def test_a_triage_never_suggests_what_it_has_just_run():
    for record in every_triage():
        result = decide(record)
        tried = {"triage", *(each.kind for each in record.steps)}
        for suggestion in filter(None, [result.suggestion, *(each.suggestion for each in result.findings)]):
            assert suggestion.kind != "triage"
            assert suggestion.kind not in tried or suggestion.options, result
        assert "gpudoctor triage" not in str(result)
        assert result.next_step or result.suggestion or result.reason == "cancelled", result
        assert result.reason in REASONS[result.verdict]
        assert result.verdict != "clean", "each of these lacks a planned step"


def test_deciding_leaves_the_record_as_it_was():
    for record in itertools.islice(every_triage(), 0, None, 11):
        before = copy.deepcopy(record)
        assert decide(record) == decide(record)
        assert record == before


def test_a_cancel_outranks_a_finding_and_is_not_taken_for_a_hang():
    result = decide(
        triage(alone(ended=TIMED_OUT), step("cuda-gdb", "debug", "debug/mi-hang.txt", ended=CANCELLED))
    )
    assert (result.reason, result.findings) == ("cancelled", [])
    assert (
        decide(triage(alone(ended=TIMED_OUT), step("cuda-gdb", "debug", "debug/mi-hang.txt")))
        .findings[0]
        .category
        == "hang"
    )
