"""Words for two operations that nothing orders. Pure functions."""

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.causes import attribute
from gpudoctor.diagnosis.evidence import Conflict, Finding
from gpudoctor.diagnosis.frames import Frame, base_name
from gpudoctor.diagnosis.kernel_names import kernel_name
from gpudoctor.jobs.races.found import Certainty, Operation, OperationPair
from gpudoctor.jobs.races.kernel_races import DIRECTIONS, VERBS, access_to

HOST = "<host>"
_NOT_KERNELS = {
    HOST: "the host",
    "<copy>": "a copy",
    "<async-copy>": "an asynchronous copy",
    "<memset>": "a memset",
    "<graph>": "a graph",
}


def kernel_of(operation: Operation) -> str | None:
    return None if operation.name in _NOT_KERNELS else kernel_name(operation.name)


def name_of(operation: Operation, at: Frame) -> str:
    name = _NOT_KERNELS.get(operation.name) or f"the kernel {kernel_of(operation)}"
    return f"{name} at {base_name(at.file)}:{at.line}" if at.file else name


def stream_race(
    pair: OperationPair, earlier_at: Frame, later_at: Frame, change: str | None = None
) -> Finding:
    """`change` is how the program's result differs when it is not serialized, where that is the evidence."""
    earlier, later = name_of(pair.earlier, earlier_at), name_of(pair.later, Frame(""))
    is_hosts = pair.later.name == HOST
    if change:
        likely = "most likely" if pair.certainty == Certainty.SUSPECTED else "perhaps"
        message = f"{change}. The cause is {likely} that {later} does not wait for {earlier}"
    else:
        lack = ", and has not waited for it" if is_hosts else " in another stream, with no event between them"
        message = f"{later} {VERBS[pair.later.use]} memory that {earlier} {VERBS[pair.earlier.use]}{lack}"
    finding = Finding("stream-race", message[0].upper() + message[1:], kernel_of(pair.later), test=pair.test)
    finding.host_file, finding.host_line = later_at.file, later_at.line
    other = kernel_of(pair.earlier) or _NOT_KERNELS[pair.earlier.name]
    finding.conflicts = [Conflict(DIRECTIONS[pair.earlier.use], other, earlier_at.file, earlier_at.line)]
    if pair.certainty == Certainty.CERTAIN:
        finding.access = access_to(pair.place, pair.later.use, "host" if is_hosts else "global")
    return attribute(finding, catalog.get("race.host-too-early" if is_hosts else "race.streams"))
