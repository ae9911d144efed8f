"""gpudoctor as a stranger gets it: from a wheel or a git URL, in a clean environment outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import httpx
import pytest

from support import ROOT, require, wait_until

pytestmark = pytest.mark.slow
PACKAGES = ("checks", "diagnosis", "jobs", "remote", "agent", "coordinator", "cli")


def run(*argv, **options):
    return subprocess.run(argv, capture_output=True, text=True, timeout=170, **options)


def succeed(*argv, **options):
    done = run(*argv, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def uv():
    return require("uv", ROOT / ".tools" / "uv" / "bin")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the source as it is now."""
    directory = tmp_path_factory.mktemp("repository")
    for name in ("gpudoctor", *PACKAGES):
        shutil.copytree(
            ROOT / name, directory / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, directory)
    for command in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m source"):
        succeed(require("git"), *command.split(), cwd=directory)
    return directory


@pytest.fixture(scope="module")
def wheel(uv, repository, tmp_path_factory):
    """Built by way of the source distribution, which tests that too."""
    directory = tmp_path_factory.mktemp("dist")
    succeed(uv, "build", "--python", sys.executable, "--out-dir", directory, repository)
    return next(directory.glob("*.whl"))


@pytest.fixture
def install(uv, tmp_path):
    def into_new_environment(requirement):
        succeed(uv, "venv", "--python", sys.executable, tmp_path / "venv")
        succeed(uv, "pip", "install", "--compile-bytecode", "--python", tmp_path / "venv", requirement)
        return tmp_path / "venv" / "bin" / "gpudoctor"

    return into_new_environment


def test_the_wheel_holds_every_source_file_under_one_name(wheel, repository):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    tracked = succeed("git", "ls-files", "gpudoctor", *PACKAGES, cwd=repository).split()
    files = [name for name in tracked if not (repository / name).is_symlink()]
    assert packed == {f"gpudoctor/{name.removeprefix('gpudoctor/')}" for name in files}


def test_from_a_git_url_it_runs_the_doctor_and_a_job_and_names_the_missing_extra(
    install, repository, tmp_path
):
    command = install(f"git+file://{repository}")
    report = json.loads(run(command, "--json", cwd=tmp_path).stdout)
    assert "cuda.nvcc" in [check["id"] for check in report["checks"] if check["status"] != "unknown"]
    page = tmp_path / "job.html"
    assert "hello" in succeed(
        command, "run", "--gpus", "0", "--html", page, "--", "echo", "hello", cwd=tmp_path
    )
    assert "hello" in page.read_text()
    for words in (["serve"], ["token", "create", "--role", "view"]):
        refused = run(command, *words, cwd=tmp_path)
        assert (refused.returncode, "pip install '.[server]'" in refused.stderr) == (1, True), refused.stderr


def test_from_the_wheel_it_serves_pages_and_runs_a_remote_job(install, wheel, tmp_path):
    command = install(f"{wheel}[server]")
    said = tmp_path / "said"
    argv = [command, "serve", "--with-agent", "--data-dir", tmp_path / "data", "--listen", "127.0.0.1:0"]
    with said.open("w") as file, subprocess.Popen(argv, cwd=tmp_path, stdout=file) as server:
        try:
            wait_until(lambda: "gpudoctor hosts" in said.read_text(), 60, "the coordinator")
            exported = dict(re.findall(r"export (\w+)=(\S+)", said.read_text()))
            remote = [command, "run", "--remote", "--gpus", "0", "--", "echo", "from afar"]
            assert "from afar" in succeed(*remote, env=os.environ | exported, cwd=tmp_path)
            page = httpx.get(exported["GPUDOCTOR_URL"], follow_redirects=True)
            stylesheet = re.search(r'href="(/static/[^"]+\.css[^"]*)"', page.text)[1]
            assert httpx.get(exported["GPUDOCTOR_URL"] + stylesheet).status_code == 200
        finally:
            server.terminate()
    for option, url, extra in (
        ("--database-url", "postgresql:///x", "postgres"),
        ("--blob-url", "s3://x", "s3"),
    ):
        assert (
            f"'.[{extra}]'"
            in run(command, "token", "list", "--data-dir", tmp_path / "data", option, url).stderr
        )
