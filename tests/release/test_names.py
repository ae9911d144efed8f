"""The release's Python names, commands and options are all still there."""

import dataclasses
import importlib
import json
import re
from collections import Counter

import pytest

from gpudoctor.jobs.kinds import KINDS, get_kind
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.moved import MOVED
from gpudoctor.remote import features
from support import ROOT
from support.release import Installation

# For each name that a module defines: a dataclass's fields, or a function's or method's parameters, in order.
DESCRIBE = """
import dataclasses, importlib, inspect, json

def shape(value):
    if dataclasses.is_dataclass(value) and any(not field.kw_only for field in dataclasses.fields(value)):
        return [field.name for field in dataclasses.fields(value)]
    return list(inspect.signature(value).parameters) if inspect.isfunction(value) else []

shapes = {}
for name in ["checks", "checks.report", "errors", "jobs.evidence", "jobs.result", "jobs.runner", "jobs.spec",
             "jobs.transcripts", "remote", "remote.client", "remote.protocol"]:
    module = importlib.import_module(f"gpudoctor.{name}")
    own = [key for key, value in vars(module).items() if not inspect.ismodule(value)
           and getattr(value, "__module__", module.__name__) == module.__name__]
    for key in getattr(module, "__all__", own):
        value = getattr(module, key)
        shapes[f"{name}.{key}"] = shape(value)
        for member in dir(value) if inspect.isclass(value) else ():
            shapes[f"{name}.{key}.{member}"] = shape(getattr(value, member, None))
public = [name for name in shapes if "._" not in name.replace(".__init__", "")]
print(json.dumps({name: shapes[name] for name in public}))
"""
FLAGS = """
import json
from gpudoctor.cli.main import COMMANDS, command_parser
print(json.dumps({name: list(command_parser(name)._option_string_actions) for name in COMMANDS}))
"""


def both(release, code):
    return (json.loads(each.run_python(code)) for each in (release, Installation(ROOT)))


def test_public_names_keep_their_fields_and_parameters(release):
    old, new = both(release, DESCRIBE)
    assert len(old) > 300
    changed = [
        name
        for name, shape in old.items()
        if [each for each in new.get(name, [None]) if each in [*shape, None]] != shape
    ]
    assert changed == []


def test_every_command_keeps_its_flags(release):
    old, new = both(release, FLAGS)
    assert {name: lost for name in old if (lost := set(old[name]) - set(new[name]))} == {}


def test_no_feature_is_assumed_that_the_release_lacks(release):
    flags = json.loads(release.run_python(FLAGS))
    released = {*(f"kind:{name}" for name in flags), *(flag for each in flags.values() for flag in each)}
    assert {feature.partition("=")[0] for feature in features.VERSION_1} <= released


def test_every_field_of_a_spec_has_an_option_and_so_a_feature():
    def paths(record, prefix=""):
        for field in dataclasses.fields(record):
            value = getattr(record, field.name)
            yield from (
                paths(value, f"{field.name}.") if dataclasses.is_dataclass(value) else [prefix + field.name]
            )

    covered = {option.field for name in KINDS for option in get_kind(name).all_options()}
    unread_by_hosts = {"include", "secret_names"}
    assert set(paths(JobSpec("run", []))) - covered == {
        "kind",
        "command",
        "schema_version",
        "options",
        *unread_by_hosts,
    }


@pytest.mark.parametrize("old", MOVED)
def test_a_moved_module_imports_under_its_old_name(release, old):
    path = release.directory / "gpudoctor" / old.replace(".", "/")
    assert path.is_dir() or path.with_suffix(".py").is_file()
    assert importlib.import_module(f"gpudoctor.{old}").__name__ == f"gpudoctor.{old}"


def test_old_names_are_the_new_objects():
    from gpudoctor.diagnosis.parsers.gdb.session import DebugSession
    from gpudoctor.jobs.directory import JobDirectory
    from gpudoctor.jobs.folder import JobFolder
    from gpudoctor.jobs.transcripts.gdb.session import Session

    assert (JobFolder, Session) == (JobDirectory, DebugSession)
    with pytest.raises(ModuleNotFoundError, match=r"gpudoctor\.jobs\.transcripts\.gdb\.absent"):
        importlib.import_module("gpudoctor.jobs.transcripts.gdb.absent")


def test_only_the_two_public_hosts_share_a_class_name():
    sources = [path for package in (ROOT / "gpudoctor").iterdir() for path in (package, *package.rglob("*"))]
    text = "\n".join(path.read_text() for path in sources if path.suffix == ".py")
    names = Counter(re.findall(r"^class ([A-Z]\w*)", text, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == ["Host"]
