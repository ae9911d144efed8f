"""What a command line will run, as far as its words show."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence

_MODULE_NAME = r"[^\W\d]\w*(?:\.\w+)*"
_SHELLS = ("sh", "bash", "dash", "zsh")
_LAUNCHERS = {
    *("env", "exec", "nice", "nohup", "numactl", "stdbuf", "taskset", "time", "timeout", "xvfb-run"),
    *("conda", "hatch", "mamba", "micromamba", "pdm", "pixi", "poetry", "uv"),
    *("mpiexec", "mpirun", "srun", "torchrun"),
}
_PYTEST_OPTIONS_WITH_VALUES = {
    *("-k", "-m", "-o", "-p", "--basetemp", "--cov", "--deselect", "--ignore", "--ignore-glob", "--rootdir"),
}


def shell_commands(script: str) -> Iterator[list[str]]:
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        command: list[str] = []
        lexer.whitespace_split = True
        with contextlib.suppress(ValueError):
            for word in (*lexer, ";"):
                if set(word) <= set(";&|()<>"):
                    yield from filter(None, [command])
                    command = []
                elif command or not re.fullmatch(r"\w+=.*|if|then|else|do|!", word):
                    command.append(word)


def inner_commands(command: Sequence[str]) -> Iterator[list[str]]:
    """Those of `sh -c`."""
    for index, word in enumerate(command[:-2]):
        if os.path.basename(word) in _SHELLS and re.fullmatch(r"-[a-z]*c", command[index + 1]):
            yield from shell_commands(command[index + 2])


def arguments_of(program: str, command: Sequence[str]) -> Sequence[str] | None:
    """None unless the command runs `program`, which is a pattern: itself, by a launcher, or as a module."""
    is_launched = os.path.basename(command[0]) in _LAUNCHERS
    for index, word in enumerate(_before_script(command)):
        is_module = index and (command[index - 1] == "-m" or word.startswith("-m"))
        if (is_module or is_launched or not index) and re.fullmatch(f"(?:.*/|-m)?(?:{program})", word):
            return command[index + 1 :]
    return None


def possible_modules(command: Sequence[str]) -> Iterator[str]:
    """Every name after `-m`. For torchrun that is a switch, and other options may follow it."""
    for index, word in enumerate(_before_script(command)):
        if index and (switch := re.fullmatch(rf"--module|-[A-Za-z]{{0,3}}?m({_MODULE_NAME})?", word)):
            words = (switch[1] or "", *command[index + 1 :])
            yield from (name for name in words if re.fullmatch(_MODULE_NAME, name))
            return


def places_of_tests(arguments: Sequence[str]) -> Iterator[int]:
    """The places in pytest's arguments that may name tests."""
    for index, word in enumerate(arguments):
        if not (word.startswith("-") or (index and arguments[index - 1] in _PYTEST_OPTIONS_WITH_VALUES)):
            yield index


def _before_script(command: Sequence[str]) -> Sequence[str]:
    """What follows a script is its own business."""
    scripts = (index for index, word in enumerate(command) if word.endswith((".py", ".sh", ".cu")))
    return command[: next(scripts, None)]
