"""The manual against the product: commands parse or run, settings load, and links lead somewhere."""

import re
import shlex
import shutil
import typing

import pytest

from gpudoctor.agent.settings import AgentSettings
from gpudoctor.agent.slurm.settings import SlurmSettings
from gpudoctor.checks.expectations import FleetExpectations
from gpudoctor.cli.main import COMMANDS, command_parser, overview, parse
from gpudoctor.coordinator.settings import CoordinatorSettings
from gpudoctor.remote.address import ConnectionSettings
from gpudoctor.remote.ssh.backend import SshSettings
from gpudoctor.settings import load_settings
from support import CORPUS, EXAMPLES, ROOT, gpudoctor

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TABLES = {
    "agent": AgentSettings,
    "client": ConnectionSettings,
    "coordinator": CoordinatorSettings,
    "fleet": FleetExpectations,
    "slurm": SlurmSettings,
    "ssh": SshSettings,
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands_in(text):
    """The arguments of each call of gpudoctor, without what the shell would take for itself."""
    calls = re.findall(r"(?:^|[ (])(?:gpudoctor|scripts/run)( .*|)$", text.replace("\\\n", " "), re.MULTILINE)
    commands = (re.split(r" [|&<>]|\)\"?( |$)| {2,}", call)[0] for call in calls)
    return [shlex.split(command, comments=True) for command in commands]


def check_parses(words):
    if words[:1] not in (["--version"], ["--help"]):
        is_named = words and not words[0].startswith("-")
        assert not is_named or words[0] in COMMANDS, words
        parse(words[0], words[1:]) if is_named else parse("check", words)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_command_is_one_that_gpudoctor_takes(page):
    for words in commands_in("\n".join(blocks(page, "sh"))):
        check_parses(words)


def test_every_example_in_a_help_text_is_one_that_gpudoctor_takes():
    examples = [overview().partition("examples:")[2], *(command_parser(name).epilog for name in COMMANDS)]
    calls = commands_in("\n".join(examples))
    assert len(calls) > len(COMMANDS)
    for words in calls:
        check_parses(words)


def test_the_readmes_diagnosis_is_what_gpudoctor_prints(tmp_path):
    shown = next(block for block in blocks(PAGES[0], "console") if "gpudoctor explain" in block)
    command, *expected = shown.splitlines()
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    shutil.copytree(CORPUS / "sanitize", tmp_path / "tests" / "corpus" / "sanitize")
    done = gpudoctor(*commands_in(command)[0], cwd=tmp_path, env={"COLUMNS": 100})
    assert done.stdout.splitlines() == expected


@each_page
def test_every_settings_example_loads(page, tmp_path):
    for block in blocks(page, "toml"):
        if not block.startswith("[project"):
            (tmp_path / "config.toml").write_text(block)
            for table, kind in TABLES.items():
                assert isinstance(load_settings(kind, table, {"config": tmp_path / "config.toml"}), kind)


@pytest.mark.parametrize("table", TABLES)
def test_every_setting_is_documented(table):
    manual = "".join(page.read_text() for page in PAGES)
    assert [
        key
        for key in typing.get_type_hints(TABLES[table])
        if not re.search(rf"(`|`--|agent\.){key}\b", manual)
    ] == []


@each_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
