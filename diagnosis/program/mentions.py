"""Tells a line that reports a failure from one that only mentions it.

Each form maps words to a pattern, which is compiled and tried only if the text has those words.
"""

import re
from itertools import pairwise

_Form = dict[tuple[str, ...], str]

_TEST_THAT_PASSED: _Form = {
    ("PASS", "SKIPPED", "XFAIL", "Passed"): r"\b(?:PASSED|SKIPPED|XFAIL|XPASS)\b|\bPassed +\d",
    ("OK ]", "[ RUN", "ok"): r"^[\s\d:]*(?:\[ +OK \]|\[ RUN +\]|ok \d)|\.\.\. ok\b",
}
# The reason for a skip may quote any error.
_DID_NOT_PASS = (
    r"^(?!.*\b(?:SKIPPED|XFAIL)\b).*"
    r"(?:(?<!\b0 )\bFAILED\b(?![:=] ?0)|\bNOT PASSED|(?<![\[\w-])(?:ERROR|FATAL)\b(?![\]-]))"
)
# These see the words before the failure's own.
_NAME_OF_A_TEST: _Form = {
    ("test", "Test", "Start"): r"\b[Tt]est\w*(?:\[[^\]]*|[./]\S*|_)$|\bStart +\d+: \S*$"
}
_SOURCE_CODE: _Form = {
    ("|", "│", "->", "//", "*", "#"): (
        r"^[\s│❱>+-]*(?:\d+ +[|│] |-+> *\d+ |//|/\*|\* (?!Error \w+: |Device #)|#(?!\d))|#define "
    ),
    (":  ", ":\t"): r"^\S+\.(?:cuh?|cpp|cc|hpp|py|rs):\d+:(?:  |\t)",  # grep -n
    ("raise", "throw", "except", "case", "return", "assert"): (
        r"(?:^|[\s:;{])(?:raise [\w.]*(?:$|[.(])|throw \w|except\b|case $|return $|assert[ (])"
    ),
    ("if", "="): r"(?:^|[\s;{])(?:el)?if ?[(\"']|[=!]= *(?:\w+(?:\.|::))*[\"']?$|\bmatch=",
    # An assignment, and not "launch failed, status = ".
    (
        " = ",
    ): r"^(?!.*\b(?i:fail(?:ed|ure)|error|returned)\b(?! = )).*\w(?<!\bdesc) = +(?:\w+(?:\.|::))*[\"']?$",
    ("<< ",): r"\b(?:cout|cerr|LOG\(\w+\)) << ",
    ('"', "'"): r"\b(?:(?:f?printf?|raises|log(?:ger|ging)?\.\w+)\(|grep |echo ).*[\"']",
}
_ADVICE: _Form = {
    ("if ", "in case", " you", "to avoid", "to prevent", "search for"): (
        r"\b(?:if (?:you|it|this|the|an?|there)|in case|(?:when|should) you"
        r"|to (?:avoid|prevent)|search for)\b"
    ),
    ("avoid", "prevent", "fix", "handle", "expect"): (
        r"\b(?:avoids?|prevents?|fix(?:es|ed)?|handles?|(?<!as )expect(?:s|ed|ing)?(?: error)?:?) [\"'`]?$"
    ),
    ("may ", "might ", "can ", "could ", "will "): (
        r"\b(?:may|might|can|could|will) (?:cause|lead|result|see|get|fail|raise|hit)\b"
    ),
    ("tip:", "hint:", "help:", "usage:"): r"\b(?:tip|hint(?!: '$)|help|usage):",
}
# These quote the source of a check that failed.
_FAILED_CHECK: _Form = {
    ("Check failed: ", "' failed in "): r"(?:^|[\]:] )Check failed: |assertion '.*' failed in ",
    ("Serialization assertion ",): r"assertion \S*$",
}
# And this the words from there on.
_SOURCE_CODE_AFTER: _Form = {
    ("=", ";", " in "): r"^\w+(?: *[=!]=| *= \d+,?$|\)*;$)|[\"'] (?:not )?in (?:str\(|\w+:(?!//))"
}

_WARNING_WORD = r"(?i:\bwarn(?:ing)?\b)|\wWarning\b"
# The last form is glog's and absl's, whose levels have one letter.
_WARNING = rf"{_WARNING_WORD}|\b(?:INFO|DEBUG)\b|(?:^|[\s\[:])[WIV](?:\d{{3,8}} |\] | \S+[:\]])"
_ERROR_LEVEL = r"\b(?:ERROR|FATAL|CRITICAL)\b|\wError: |\berror: |\.errors\.\w+: "
_WARNING_CHARS = 2000
_DIGITS_ALIKE = str.maketrans("123456789", "0" * 9)
_NEVER_STARTED = ": error while loading shared libraries: "
# Emitters that report a failure at the level of a warning: words of the line, and that level.
_UNDERSTATED = {
    "NCCL WARN": "NCCL WARN",
    "Last NCCL warning(error)": r"warning\(error\)",  # XLA quotes it in its own error.
    "cargo:warning=nvcc fatal": "cargo:warning=",
    "Warning  ": r"Warning +(?:Failed\w*|Unexpected\w+Error)",  # A Kubernetes event.
}
_GLOG_ERROR = r"\d: [EF] \S+:\d+\] |\b[EF]\d{4} \d\d:"
_LEVEL = (
    rf"(?P<warning>{_WARNING_WORD})|\b(?:ERROR|FATAL|CRITICAL)\b|^(?:Error|Fatal):"
    rf"|(?:\[|level\W{{1,4}})(?i:error|fatal|critical)[\]\" ]|{_GLOG_ERROR}"
)
_GOES_ON: _Form = {
    ("using ", "running on "): r"\b(?:using|running on) (?:the )?cpu(?: instead|\W*$)",
    ("continuing", "using software"): r"\bcontinuing on (?:the )?cpu|\busing software\b",
    ("retry", "trying again", " back", "ignor", "skipping", "recovered", "expected", " batch"): (
        r"\b(?:retrying|will retry|trying again|fall(?:ing|s)? back|ignor(?:ed|ing)\b(?! in)"
        r"|(?<!syncing pod, )skipping|recovered|as expected|(?:reducing|halving) (?:the )?batch)|\(expected\)"
    ),
}
# At an error's level, what it goes without may be the work itself.
_GOES_WITHOUT: _Form = {
    ("skipped: ", "; using "): r"\w skipped: |\bunavailable\b.*; using \w+\W*$",
    ("will not be ", "will be disabled"): r"\bwill (?:not be (?:enabled|available|used)|be disabled)\b",
}
_DENIED = (
    r"(?:n't|\b(?:no|not|cannot|never|no longer|without|despite|while|stopped|(?:unable|failed|nothing) to"
    r"|(?<!succeeded )(?<!completed )(?<!finished )after)) (?:(?:be|been|go|work|run|behave|\w+ly) ){0,2}"
    r"(?:retrying|trying|fall|ignor|skipping|recover|as |using|running|continuing|reducing|halving)"
)
_GIVES_UP = (
    r"(?<!before )\b(?:(?:gave|giving) up|aborting|exiting)\W*$"
    r"|\b(?:retrying|back(?: to \w+)?) (?:also |has )?failed\W*$"
)


def is_mention(line: str, start: int) -> bool:
    """Whether the words at `start` are in a test's name, in source code or in advice."""
    before = line[:start]
    if before.endswith("#error -- ") or _has(_FAILED_CHECK, before):
        return False
    return (
        (_has(_TEST_THAT_PASSED, line) and not re.search(_DID_NOT_PASS, line))
        or _has(_NAME_OF_A_TEST, before)
        or _has(_SOURCE_CODE, before)
        or _has(_SOURCE_CODE_AFTER, line[start:])
        or (_has(_ADVICE, before.lower()) and not re.search(_ERROR_LEVEL, before))
    )


def is_warning(prefix: str) -> bool:
    """A wrapper relays a child's errors at the level INFO, so an error after that level still counts."""
    levels = list(re.finditer(_WARNING, prefix))
    if levels and levels[-1][0] not in ("INFO", "DEBUG"):
        # In a paste that has lost its line breaks, the next record follows on the same line.
        return not re.search(_GLOG_ERROR, prefix[levels[-1].end() :])
    return bool(levels) and not re.search(_ERROR_LEVEL, prefix[levels[-1].end() :])


def is_within_a_warning(text: str, start: int) -> bool:
    """Whether the line at `start` is in the body of a CMake warning, which is indented under its heading.

    Two blank lines end it. Every line may have a prefix.
    """
    heading = text.rfind("CMake Warning", max(start - _WARNING_CHARS, 0), start)
    if heading < 0:
        return False
    first = text.rfind("\n", 0, heading) + 1
    lines = text[first : text.find("\n", start)].translate(_DIGITS_ALIKE).split("\n")
    prefix = lines[0][: heading - first]
    body = ["" if line.rstrip() == prefix.rstrip() else line for line in lines[1:]]
    if ("", "") in pairwise(body) or any("CMake Error" in line for line in body):
        return False
    return all(line.startswith(f"{prefix}  ") for line in body if line)


def is_handled(line: str, start: int) -> bool:
    """Whether the program only warns of the words at `start`, or says that it goes on."""
    if _NEVER_STARTED in line:
        return False
    before = line[:start]
    for words in filter(line.__contains__, _UNDERSTATED):
        before = re.sub(_UNDERSTATED[words], "ERROR ", before)
    return is_warning(before) or _goes_on(line)


def has_error_level(line: str) -> bool:
    """The first level in the line is its logger's."""
    level = re.search(_LEVEL, line)
    return bool(level and not level["warning"])


def _goes_on(line: str) -> bool:
    words = line.lower()
    if not (_has(_GOES_ON, words) or _has(_GOES_WITHOUT, words)) or re.search(_GIVES_UP, words):
        return False
    words = re.sub(_DENIED, "_", words)
    return _has(_GOES_ON, words) or (_has(_GOES_WITHOUT, words) and not has_error_level(line))


def _has(form: _Form, text: str) -> bool:
    return any(any(map(text.__contains__, words)) and re.search(each, text) for words, each in form.items())
