"""What holds for every command."""

import argparse
import re
import subprocess
import sys

import pytest

from gpudoctor import __version__
from gpudoctor.cli.main import COMMANDS, command_parser, main
from support import CORPUS, GPUDOCTOR, gpudoctor, gpudoctor_json


def parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield from parsers(child)


def on_terminal(*words):
    argv = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])", *GPUDOCTOR, *words]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=60).stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_examples(command):
    for parser in parsers(command_parser(command)):
        assert re.search(r"examples:\n.*gpudoctor", parser.format_help()), parser.prog


def test_the_version_is_printed():
    assert gpudoctor("--version").stdout == f"gpudoctor {__version__}\n"


def test_a_mistyped_command_gets_a_suggestion():
    status, failure = gpudoctor_json("sanitise")
    assert (status, failure["remedy"]) == (2, "Did you mean 'sanitize'?")


@pytest.mark.parametrize(
    ("line", "offered"), [("gpudoctor san", "sanitize"), ("gpudoctor debug --bre", "--break")]
)
def test_the_shell_is_offered_commands_and_options(tmp_path, line, offered):
    answer = tmp_path / "answer"
    env = {
        "_ARGCOMPLETE": 1,
        "COMP_LINE": line,
        "COMP_POINT": len(line),
        "_ARGCOMPLETE_STDOUT_FILENAME": answer,
    }
    gpudoctor(env=env)
    assert answer.read_text().split() == [offered]
    assert "gpudoctor" in gpudoctor("completion", "bash").stdout


@pytest.mark.parametrize(
    "words", [["--only", "cuda.headers"], ["explain", CORPUS / "sanitize/memcheck-oob.txt"]]
)
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_no_color_is_set(monkeypatch, words, no_color):
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm-256color")
    shown = on_terminal(*words)
    assert bool(re.search(rb"\x1b\[(\d+;)*(3|4|9)\d[;m]", shown)) == (not no_color)


@pytest.mark.parametrize(
    ("words", "fix"),
    [
        ("sanitize --leakcheck -- true", "Did you mean '--leak-check'?"),
        ("sanitize --leak-check full -- true", "takes no value"),
        ("sanitize --tool race -- true", "Did you mean 'racecheck'?"),
        ("run --timeout 5m -- true", "'5m' is not a plain number"),
        ("--json hosts", "command first"),
        ("hosts gpu1", "Did you mean 'gpudoctor hosts show gpu1'?"),
        ("hosts drain gpu1 --notes fan", "Did you mean '--note'? See 'gpudoctor hosts drain --help'."),
        ("./app", "gpudoctor triage --"),
        ("explain out of ideas", "Name a transcript"),
    ],
)
def test_a_misplaced_or_mistyped_word_gets_its_remedy(capsys, words, fix):
    assert main(words.split()) == 2
    assert fix in capsys.readouterr().err


@pytest.mark.parametrize(
    "words", ["illegal memory access", "RuntimeError: CUDA error: an illegal memory access was encountered"]
)
def test_an_error_is_explained_by_its_words(capsys, words):
    assert main(["explain", *words.split()]) == 0
    assert capsys.readouterr().out.startswith("700 cudaErrorIllegalAddress")


def test_help_takes_a_command_and_its_action():
    assert gpudoctor("help", "hosts", "show").stdout.startswith("usage: gpudoctor hosts show")


@pytest.mark.parametrize("words", ["--only driver,host --verbose", "explain 719", "jobs wait --help"])
def test_prose_fits_a_narrow_terminal(monkeypatch, words):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    lines = on_terminal(*words.split()).decode().splitlines()
    # A fix is a command, and a path is one word: both stay whole.
    prose = [line for line in lines if "fix: " not in line and "/" not in line]
    assert len(prose) > 5 and [line for line in prose if len(line) > 80] == []


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('"$@" explain 719 >/dev/full', "No space left"),
        ('"$@" explain --json 719 >/dev/full', "No space left"),
        ('mkdir gone; cd gone; rmdir ../gone; "$@" run --gpus 0 -- true', "directory has been deleted"),
    ],
)
def test_a_failure_of_the_system_is_one_message(tmp_path, script, said):
    argv = ["sh", "-c", script, "sh", *GPUDOCTOR]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, said in done.stderr, done.stderr.count("\n")) == (1, True, 2), done.stderr
