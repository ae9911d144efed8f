"""A suggested command is tested by running it."""

import dataclasses
import html
import json
import os
import re
import shlex
from pathlib import Path

import httpx
import pytest

from gpudoctor.cli.main import parse
from gpudoctor.cli.options.job import spec_from
from gpudoctor.diagnosis.evidence import Suggestion
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.kinds import KINDS, get_kind
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.jobs.suggestions import Origin, as_advice
from support import CORPUS, gpudoctor_json, paste, require
from support.agents import running_fleet
from support.site import post
from support.transcripts import read, recording

SOURCE = """#include <cstdio>
#include <cstdlib>
int main(int argc, char** argv) { printf("%d %s %s\\n", SIZE, getenv("MODE"), argv[1]); return 3; }
"""


def output_of(result):
    return Path(result["folder"], "output.log").read_text()


@pytest.fixture
def tools():
    return {"PATH": os.pathsep.join([str(require("compute-sanitizer").parent), os.environ["PATH"]])}


@pytest.mark.slow
def test_a_suggestion_builds_and_runs_the_program_as_the_job_did(tmp_path, tools):
    require("nvcc")
    (tmp_path / "my app.cu").write_text(SOURCE)
    options = ["--gpus", "0", "--build-arg", "-DSIZE=7", "--env", "MODE=a 'b'\tc", "--timeout", "90.5"]
    _, first = gpudoctor_json("run", *options, "--", "my app.cu", "$HOME\nx", cwd=tmp_path, env=tools)
    assert first["next_step"].endswith(first["suggestion"]["command"])
    second = paste(first["suggestion"]["command"], tmp_path, tools)
    assert (second["kind"], output_of(second)) == ("triage", "7 a 'b'\tc $HOME\nx\n")
    specs = [JobDirectory(Path(each["folder"])).read_spec() for each in (first, second)]
    assert dataclasses.replace(specs[0], kind="triage") == specs[1]


def test_a_secret_is_left_for_the_shell_to_fill_in(tmp_path, tools):
    words = ["--gpus", "0", "--env", "HF_TOKEN=hunter2-x", "--", "sh", "-c", 'echo "${#HF_TOKEN}"; false']
    _, first = gpudoctor_json("run", *words, cwd=tmp_path)
    assert "hunter2" not in json.dumps(first)
    assert (
        output_of(paste(first["suggestion"]["command"], tmp_path, tools | {"HF_TOKEN": "hunter2-x"})) == "9\n"
    )


@pytest.mark.slow
def test_a_remote_jobs_suggestion_works_from_the_terminal_and_from_its_page(tmp_path, tools):
    (project := tmp_path / "project").mkdir()
    (project / "data.txt").write_text("included\n")
    with running_fleet(tmp_path) as fleet:
        fleet.start_agent("gpu1", "--label", "rack=b", env=tools)
        env = fleet.env | {"API_KEY": "not-a-real-key"}
        options = ["--remote", "--gpus", "0", "--include", "*.txt", "--env", "MODE=x", "--secret", "API_KEY"]
        script = 'cat data.txt; echo "$MODE $API_KEY"; false'
        _, first = gpudoctor_json(
            "run", *options, "--label", "rack=b", "sh", "-c", script, cwd=project, env=env
        )
        with httpx.Client(base_url=fleet.url) as visitor:
            post(visitor, "/sign-in", token=fleet.token)
            page = visitor.get(f"/jobs/{first['id']}").text
        on_page = html.unescape(re.search('<code class="command">(.*?)</code>', page)[1])
        stored = fleet.client.job(first["id"]).result.suggestion.command
        assert first["suggestion"]["command"] == on_page == stored
        second = paste(on_page, project, env)
        assert (second["kind"], second["host"], second["placement"]["labels"]) == (
            "triage",
            "gpu1",
            {"rack": "b"},
        )
        assert output_of(second) == "included\nx [masked]\n"

        token_only = {"GPUDOCTOR_TOKEN": fleet.token, "API_KEY": "not-a-real-key"}
        _, shown = gpudoctor_json("jobs show", "--url", fleet.url, first["id"], env=token_only)
        assert paste(shown["suggestion"]["command"], project, token_only)["host"] == "gpu1"


@pytest.mark.parametrize(
    ("name", "value", "is_hidden"),
    [
        ("PGPASSWORD", "abc", True),
        ("OPENAI_APIKEY", "sk-123456", True),
        ("DATABASE_URL", "postgres://me:abc@db/x", True),
        ("TOKENIZERS_PARALLELISM", "false", False),
        ("HF_ENDPOINT", "http://127.0.0.1:8080/a@b", False),
    ],
)
def test_what_may_be_a_secret_stays_out_of_a_suggestion(name, value, is_hidden):
    advice = as_advice("", Suggestion("Run", "triage"), Origin(JobSpec("run", ["./app"], env={name: value})))
    assert (value not in advice, f'"${{{name}:?}}"' in advice) == (is_hidden, is_hidden)


def sample(option):
    """Words that give the option a value other than its default."""
    values = {"N": "3", "BYTES": "3", "SECONDS": "0.25", "X": "1e-07", "X,Y,Z": "1,2,3", "TYPE": "float32"}
    if option.is_switch:
        return [option.flag]
    return [f"{option.flag}={option.choices[-1] if option.choices else values.get(option.metavar, '-a=b c')}"]


@pytest.mark.parametrize("name", KINDS)
def test_every_option_survives_being_suggested(name):
    kind = get_kind(name)
    for option in kind.all_options():
        if option.flag not in kind.not_inherited:
            spec = spec_from(kind, parse(name, [*sample(option), "--", "./app", "--x"]))
            command = as_advice("", Suggestion("Run", name), Origin(spec)).removeprefix("Run: gpudoctor ")
            assert spec != JobSpec(name, ["./app", "--x"])
            assert spec_from(kind, parse(name, shlex.split(command)[1:])) == spec, command


@pytest.mark.parametrize(
    ("kind", "tool_args", "is_kept"),
    [
        ("triage", ["--print-limit=5"], True),
        ("triage", ["--tool=racecheck"], False),
        ("debug", ["--print-limit=5"], False),
    ],
)
def test_tool_arguments_go_only_to_a_kind_that_takes_them(kind, tool_args, is_kept):
    origin = Origin(JobSpec("sanitize", ["./app"], tool_args=tool_args))
    assert (tool_args[0] in as_advice("", Suggestion("Run", kind), origin)) == is_kept


@pytest.mark.parametrize(
    ("compiler", "advice"),
    [("cmake", "CMAKE_CUDA_FLAGS"), ("cupy", "RawKernel"), ("numba", "lineinfo=True"), ("jax", "XLA")],
)
def test_the_advice_on_line_information_suits_the_compiler(compiler, advice):
    next_step = read((CORPUS / f"live/no-lineinfo-{compiler}.log").read_text()).next_step
    assert (advice in next_step, "cargo" in next_step) == (True, False)


def test_only_a_rust_kernel_is_sent_to_cargo_oxide():
    without_lines = re.sub(r" in kernel\.rs:\d+", "", recording("sanitize/memcheck-rust.txt"))
    assert "cargo oxide build --lineinfo" in read(without_lines).next_step
    rust_host = recording("live/no-lineinfo-cmake.log").replace("main [", "app::main in src/main.rs:9 [")
    assert "-lineinfo for nvcc" in read(rust_host).next_step
