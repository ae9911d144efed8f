"""Python's tracebacks, as the interpreter, IPython, pytest and rich print them, from many processes."""

import re
from bisect import bisect_right
from collections import deque

from gpudoctor.diagnosis.frames import Frame, host_frame
from gpudoctor.diagnosis.program.mentions import is_handled, is_warning
from gpudoctor.diagnosis.streams import label_of, pid_of, rank_of

_STREAM_LIMIT = 256
_FRAME_LIMIT = 100
_LINE_CHARS = 1000
_NAME_CHARS = 400
_RECENT = 64
_MESSAGE_LINES = 15
_FRAME_LINES = 3
_SILENT_LINES = 500
"""After so many lines with no further frame, a stack was only printed, and ends in no exception."""

_HEADER = "Traceback (most recent call last)"
_AFTER_HEADER = r":?\s*(?:$|\\n|File |─)"
_CHAINS = ("During handling of the above exception", "The above exception was the direct cause")
_LINK_END = r"(?:\]\(\S+\))?"
"""Copied from a notebook, a file's name becomes a Markdown link."""
# Each form of a frame, by words that it has: the interpreter's, IPython's and rich's, and pytest's.
_FRAMES = (
    ('File "', r'File "(?P<file>[^"]+)", line (?P<line>\d{1,9})(?:, in (?P<function>\S+)|\s*$)'),
    ("Cell In", r"(?P<file>Cell In ?\[\d+\]), line (?P<line>\d{1,9})(?P<function>)"),
    (
        " in ",
        r"(?:File \[?|│ )(?P<file>[^\s\]]+\.pyx?):(?P<line>\d{1,9})"
        rf"{_LINK_END},? in (?P<function>[\w.<>]+)",
    ),
    (".py:", r"(?<!\S)(?P<file>\S+\.py):(?P<line>\d{1,9}):(?: in (?P<function>\S+))? *$"),
)
# IPython before 8, and Colab, give a frame's line only in the quoted source, with an arrow.
_FRAME_HEADING = (
    r'\[?(?P<file>(?:[A-Za-z]:|[~/])[^\[\]"]*\.pyx?|<ipython-input-[\w-]+>)'
    rf"{_LINK_END} in (?P<function><module>|[\w.<>]+(?=\())"
)
_ARROW = r"-+> *(\d{1,9}) "
_PYTEST_LAST_FRAME = r"(?<!\S)(\S+\.py):(\d{1,9}): (\w+)$"
_EXCEPTION = (
    r"(?<![\w.])(?:(?:\w+\.)+(?:[A-Z]\w+|\w+Error)|\w*(?:Error|Exception|Interrupt|Exit|Iteration))"
    r"(?:\(\w+\))?(?=:|\s*$)"
)
_ANY_EXCEPTION = r"(?:^|\]:? )[\w.]+(?:: |$)"
"""Also one whose name does not show that it is one, such as socket.timeout."""
# An exception that nothing caught starts in one of these.
_ENTRY_POINTS = (None, "", "<module>", "_run_module_as_main", "_bootstrap", "_bootstrap_inner")
# These say only that a child, a worker or a peer failed.
_WRAPPER = (
    r"ChildFailedError|Process(?:Raised|Exited)Exception|SignalException|EngineDeadError|RayTaskError"
    r"|Caught \w+ in (?:DataLoader|replica|pin memory)|Engine (?:core initialization|process) failed"
    r"|WorkerProc initialization failed"
)
_DROPPED_CANDIDATE = r"_inductor/select_algorithm\.py:\d+\] (?:\[\S+\] )?[\w.]+: .*out of resource"
"""Inductor's autotuner logs the exception of a configuration that does not fit the GPU, and goes on."""


class Traceback:
    def __init__(self, label: str, position: int) -> None:
        self.label = label
        self.start = position
        """The index of its first frame."""
        self.position = position
        """The index of its latest line."""
        self.frames: deque[Frame] = deque(maxlen=_FRAME_LIMIT)
        """Innermost first."""
        self.raised = ""
        self.line = ""
        """The whole line that names the exception."""
        self.rank: int | None = None
        self.pid: int | None = None
        self.cause: Traceback | None = None
        """The first of its chain, if it is not that itself."""
        self.is_recognized = False
        """Whether the catalog knows any exception of the chain that starts here."""
        self.recognized_beside: set[str] = set()
        """It also does if the log holds one of these."""
        self.was_logged_with_a_warning = False
        self.is_ignored = False
        """Python prints an exception of a destructor, and goes on."""
        self.has_header = False
        """Without Python's header, frames that end in no exception may be a stack that was only printed."""

    @property
    def root(self) -> "Traceback":
        return self.cause or self

    @property
    def is_wrapper(self) -> bool:
        return bool(re.search(_WRAPPER, self.raised))

    @property
    def is_missed_look_up(self) -> bool:
        """Libraries learn from an exception that a cache is empty, and do the work as they handle it."""
        is_look_up = self.raised.startswith(("KeyError", "AttributeError")) and len(self.frames) == 1
        return is_look_up and not host_frame(list(self.frames)).file

    @property
    def is_handled(self) -> bool:
        if self.is_ignored:
            return True
        if re.search(_DROPPED_CANDIDATE, self.line):
            return True
        return _warns(self.label) if self.label else self.was_logged_with_a_warning


class Tracebacks:
    def __init__(self) -> None:
        self.latest: dict[str, Traceback] = {}
        """The last of each process, since a process that went on had handled its earlier ones."""
        self.source_lines: set[int] = set()
        """Those of the latest block that quote a frame's source."""
        self.headers: list[int] = []
        """The position of each that is not known to be handled, also if it is cut off or has an odd form."""
        self._open: dict[str, Traceback] = {}
        self._chained: set[str] = set()
        self._recent: list[Traceback] = []
        self._last_frame = self._last_line = -2
        self._heading: tuple[Frame, int] | None = None
        """A frame that still lacks its line, and where it was named."""
        self._spawned: int | None = None
        self._lines_before: deque[str] = deque(["", ""], maxlen=2)

    @property
    def is_within_one(self) -> bool:
        return bool(self._open or self._heading)

    @property
    def ends_within_one(self) -> bool:
        return any(self._last_line - each.position <= _MESSAGE_LINES for each in self._open.values())

    def cut_off(self) -> Traceback | None:
        """The one in whose midst the log ends."""
        if any(re.search(_ANY_EXCEPTION, line[:_LINE_CHARS]) for line in self._lines_before):
            return None
        at_end = (each for each in self._open.values() if self._last_line - each.position <= _FRAME_LINES)
        return next((each for each in at_end if each.has_header), None)

    def feed(self, text: str, first: int) -> None:
        """The first line of `text` has the index `first`."""
        del self._recent[:-_RECENT]
        self.source_lines.clear()
        position = first
        for position, line in enumerate(text.split("\n")[:-1], first):
            if self._open or self._heading or _may_start_one(line):
                self._read(line[:_LINE_CHARS], position)
            self._lines_before.append(line)
        self._last_line = position
        self._open = {
            key: each for key, each in self._open.items() if position - each.position < _SILENT_LINES
        }

    def end_file(self, name: str) -> None:
        """The next file is another process's, whatever its prefixes."""
        self.latest = {key if "\n" in key else f"{name}\n{key}": each for key, each in self.latest.items()}
        self._open, self._chained, self._recent, self._heading = {}, set(), [], None

    def forget(self, positions: range) -> None:
        self.latest = {key: each for key, each in self.latest.items() if each.position not in positions}
        if len(self.headers) < _STREAM_LIMIT:  # Otherwise one outside those positions may have been left out.
            self.headers = [each for each in self.headers if each not in positions]

    def around(self, position: int, line: str) -> Traceback | None:
        """The traceback whose exception's message holds this line."""
        end = bisect_right(self._recent, position, key=lambda each: each.position)
        for each in reversed(self._recent[max(end - _RECENT, 0) : end]):
            if each.position == position:
                return each
            is_near = position - each.position <= _MESSAGE_LINES
            if is_near and label_of(line[:150]).startswith(each.label) and rank_of(line) in (None, each.rank):
                return each
        return None

    def _read(self, line: str, position: int) -> None:
        if _HEADER in line:
            before, _, after = line.partition(_HEADER)
            label = _label(before)
            if len(self.headers) < _STREAM_LIMIT and re.match(_AFTER_HEADER, after) and not _warns(label):
                self.headers.append(position)
            # A progress bar or a logger's words may stand before the header alone.
            self._open.pop(label if label in self._open or rank_of(line) is not None else "", None)
        elif chain := next((words for words in _CHAINS if words in line), None):
            if len(self._chained) < _STREAM_LIMIT:
                self._chained.add(_label(line.partition(chain)[0]))
        elif "-- Process" in line and (spawned := re.search(r"-- Process (\d{1,6}) terminated with", line)):
            self._spawned = int(spawned[1])
        elif self._read_old_frame(line, position):
            self.source_lines.add(position)
        elif self._read_frame(line, position) or self._read_exception(line, position):
            pass
        elif position == self._last_frame + 1 and _may_be_quoted_under(self._lines_before[-1], line):
            self.source_lines.add(position)

    def _read_old_frame(self, line: str, position: int) -> bool:
        if self._heading and position - self._heading[1] > _MESSAGE_LINES:
            self._heading = None
        if self._heading and (arrow := re.match(_ARROW, line)):
            stack = self._open.setdefault("", Traceback("", position))
            stack.frames.appendleft(self._heading[0]._replace(line=int(arrow[1])))
            stack.position, self._heading = position, None
            return True
        if " in " in line and not line.startswith(" ") and (found := re.match(_FRAME_HEADING, line)):
            self._heading = Frame(found["function"], found["file"]), position
        return False

    def _read_frame(self, line: str, position: int) -> bool:
        if not (".py" in line or "line " in line):
            return False
        found = next(filter(None, (re.search(form, line) for words, form in _FRAMES if words in line)), None)
        if not found:
            last = re.search(_PYTEST_LAST_FRAME, line) if self._recent else None
            if last and last[3] in self._recent[-1].raised:
                self._recent[-1].frames.appendleft(Frame("", last[1], int(last[2])))
            return False
        label = _label(line[: found.start()])
        stack = self._open.get(label)
        if stack is None or position - stack.position > _SILENT_LINES:
            if stack is None and len(self._open) >= _STREAM_LIMIT:
                return True
            stack = self._open[label] = Traceback(label, position)
            said, header = (each[:_LINE_CHARS] for each in self._lines_before)
            stack.has_header = _HEADER in header
            stack.is_ignored = stack.has_header and "Exception ignored in: <function" in said
            was_caught = stack.has_header and found["function"] not in _ENTRY_POINTS
            stack.was_logged_with_a_warning = was_caught and _announces_going_on(said)
            self._drop_header_if_handled(stack)
        stack.frames.appendleft(Frame(found["function"] or "", found["file"], int(found["line"])))
        stack.position = self._last_frame = position
        return True

    def _read_exception(self, line: str, position: int) -> bool:
        for found in re.compile(_EXCEPTION).finditer(line, 0, _NAME_CHARS) if self._open else ():
            ended = self._open.pop(_label(line[: found.start()]), None)
            if ended and position - ended.position <= _SILENT_LINES:
                ended.raised, ended.line, ended.position = line[found.start() :].rstrip(), line, position
                self._end(ended)
                return True
        return False

    def _end(self, ended: Traceback) -> None:
        ended.rank, ended.pid = rank_of(ended.label), pid_of(ended.label)
        if self._spawned is not None and not ended.is_wrapper:
            ended.rank, self._spawned = self._spawned, None
        previous = self.latest.get(ended.label)
        if previous and ended.label in self._chained and not previous.root.is_wrapper:
            root = previous.root
            ended.cause = None if root.is_missed_look_up else root
            # An exception that a library caught has no frames beyond that library's.
            if not host_frame(list(root.frames)).file:
                root.frames = deque([*root.frames, *ended.frames][:_FRAME_LIMIT])
        self._drop_header_if_handled(ended)
        self._chained.discard(ended.label)
        self._recent.append(ended)
        has_room = previous or len(self.latest) < _STREAM_LIMIT
        # A launcher shares its stream with workers that have no prefix.
        is_echo = previous and (ended.is_ignored or (ended.is_wrapper and not previous.is_wrapper))
        if has_room and not is_echo:
            self.latest[ended.label] = ended

    def _drop_header_if_handled(self, stack: Traceback) -> None:
        """A header that is itself part of a warning was never listed."""
        if stack.start - 1 in self.headers and stack.root.is_handled and not _warns(stack.label):
            self.headers.remove(stack.start - 1)


def _may_start_one(line: str) -> bool:
    is_frame = ".py" in line or "line " in line or "<ipy" in line
    return is_frame or _HEADER in line or "exception" in line or "-- Process" in line


def _may_be_quoted_under(frame: str, line: str) -> bool:
    return line.startswith(" ") or not frame.startswith("  File")


def _warns(label: str) -> bool:
    """Launchers relay a child's output at the level INFO, so only a warning says that it was caught."""
    return is_warning(label.replace("INFO", ""))


def _announces_going_on(line: str) -> bool:
    return is_handled(line, len(line)) and not re.search(
        r"\b(?:INFO|DEBUG)\b|\wWarning\b|warnings\.warn", line
    )


def _label(prefix: str) -> str:
    """pytest marks an exception's lines with E, and not its frames."""
    return label_of(prefix).removesuffix("E").rstrip() if re.search(r"\bE +$", prefix) else label_of(prefix)
