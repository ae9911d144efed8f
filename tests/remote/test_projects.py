"""Projects travel whole: what is chosen here must run on a host, through the coordinator and over SSH."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpudoctor.errors import GpuDoctorError, UsageError
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.jobs.upload_variables import apply_upload_variables
from gpudoctor.remote import bundle
from gpudoctor.remote.inputs import gather_inputs
from support import gpudoctor_json, require
from support.agents import running_fleet, shell, write_files
from support.sshd import running_sshd

PACKAGE = {
    "pyproject.toml": "",
    ".gitignore": "*.so\n_version.py\nout/\n",
    ".env": "KEY=1",
    "out/large": "",
    "src/pkg/__init__.py": "from . import _version",
    "src/pkg/_version.py": "",
    "src/pkg/kernel.ptx": "",
    "src/pkg/train.py": "import pathlib; pathlib.Path(__file__).with_name('kernel.ptx').read_text()",
    "tests/test_ops.py": "import pkg.train\ndef test_a(): pass",
}
WHOLE = sorted(PACKAGE.keys() - {".env", "out/large"})


def gathered(directory, *command):
    return gather_inputs(JobSpec("run", list(command)), cwd=directory)


@pytest.mark.parametrize(
    ("start", "command"),
    [
        (".", "pytest tests"),
        (".", "pytest -x tests/test_ops.py::test_a[1]"),
        (".", "env A=1 python3 -u -m pytest -m gpu"),
        ("tests", "pytest test_ops.py"),
        ("tests", "pytest"),
        (".", "python3 -m unittest"),
        (".", "sh -c 'cd . && A=1 pytest tests | tee log'"),
        (".", "python3 -m pkg.train"),
        (".", "python3 -umpkg.train"),
        (".", "torchrun --standalone -m --nproc-per-node 2 pkg.train"),
        (".", "python3 -m torch.distributed.run --module pkg.train"),
    ],
)
def test_a_python_project_goes_whole(tmp_path, start, command):
    write_files(tmp_path, PACKAGE)
    inputs = gathered(tmp_path / start, *shlex.split(command))
    assert (sorted(inputs.files), inputs.spec.command) == (WHOLE, shlex.split(command))
    assert list(inputs.left_out) == [tmp_path / ".env"]


@pytest.mark.parametrize("command", ["pytest tests", "pytest tests/test_a.py", "pytest"])
def test_tests_bring_their_package_where_no_file_marks_the_project(tmp_path, command):
    write_files(tmp_path, files := {"pkg/__init__.py": "", "pkg/a.ptx": "", "tests/test_a.py": ""})
    assert sorted(gathered(tmp_path, *command.split()).files) == sorted(files)


def test_a_hosts_own_module_brings_nothing_and_the_home_directory_never_goes(tmp_path, monkeypatch):
    write_files(tmp_path, {"pyproject.toml": "", "diary": "", "test_a.py": "import helper", "helper.py": ""})
    assert gathered(tmp_path, "python3", "-m", "torch.utils.collect_env").files == {}
    monkeypatch.setenv("HOME", str(tmp_path))
    assert sorted(gathered(tmp_path, "pytest", "test_a.py").files) == ["helper.py", "test_a.py"]
    assert gathered(tmp_path, "pytest").left_out == {tmp_path: "your home directory"}


@pytest.mark.parametrize(
    ("command", "sent"),
    [
        ("pytest a/test_k.py --ignore other", ["a/test_k.py"]),
        ("pytest --version", []),
        ("which pytest", []),
        ("python3 -m pip install pytest", []),
        ("python3 train.py -m resnet", ["train.py"]),
    ],
)
def test_a_directorys_unrelated_files_stay(tmp_path, command, sent):
    write_files(
        tmp_path, dict.fromkeys(["a/test_k.py", "other/test_x.py", "tax.pdf", "train.py", "resnet.py"], "")
    )
    assert sorted(gathered(tmp_path, *command.split()).files) == sent


@pytest.mark.parametrize(
    "module", ["src/acme/kern/train.py", "src/train.py", "lib/pkg/train.py", "pkg/train.py"]
)
def test_each_layout_is_importable(tmp_path, module):
    write_files(tmp_path, {"pyproject.toml": "", module: "", "top.cpython-312.so": "", ".gitignore": "*.so"})
    name = module.removeprefix("src/").removeprefix("lib/").removesuffix(".py").replace("/", ".")
    inputs = gathered(tmp_path, "python3", "-m", name)
    apply_upload_variables(env := inputs.spec.env, tmp_path)
    assert {module, "top.cpython-312.so"} <= inputs.files.keys()
    subprocess.run([sys.executable, "-m", name], cwd="/", env=env, check=True)


def test_a_checkouts_part_brings_what_its_tests_need_and_says_what_it_lacks(tmp_path):
    wanted = ["conftest.py", "pytest.ini", "shared/test_s.py", "a/pyproject.toml", "a/src/aa/__init__.py"]
    wanted += ["a/tests/credentials/test_c.py", "a/tests/data/case"]
    unwanted = [
        "b/x.py",
        "a/tests/data/junk",
        "a/tests/gen/test_g.py",
        "a/my-token",
        "a/.streamlit/secrets.toml",
    ]
    write_files(
        tmp_path, dict.fromkeys([*wanted, *unwanted], "") | {".gitignore": "data/\ngen/", "own": "my-token"}
    )
    (tmp_path / "a/tests/common").symlink_to("../../shared")
    setup = f"{require('git')} init -q; git add -f a/tests/data/case; git config core.excludesFile $PWD/own"
    subprocess.run(setup, shell=True, cwd=tmp_path, check=True)
    inputs = gathered(tmp_path, "pytest", "a")
    assert sorted(inputs.files) == sorted([*wanted, "a/tests/common"])
    [note] = apply_upload_variables(env := inputs.spec.env, tmp_path)
    assert (env["PYTHONPATH"].split(":")[0], "secrets.toml (private)" in note) == (f"{tmp_path}/a/src", True)
    assert "a/tests/gen (ignored by git)" in note
    assert "a/tests/gen/test_g.py" in gathered(tmp_path, "pytest", "a/tests/gen").files


@pytest.mark.parametrize("secret", ["credentials", "credentials/token", "tests/Credentials/token"])
def test_credentials_stay_as_a_file_and_as_a_directory(tmp_path, secret):
    write_files(tmp_path, PACKAGE | {secret: ""})
    assert sorted(gathered(tmp_path, "pytest").files) == WHOLE


def test_an_absolute_test_path_is_moved(tmp_path):
    write_files(tmp_path, PACKAGE)
    command = gathered(
        tmp_path, "pytest", f"{tmp_path}/tests", f"{tmp_path}/tests/test_ops.py::test_a"
    ).spec.command
    assert command == ["pytest", "tests", "tests/test_ops.py::test_a"]


def test_a_cmake_project_goes_without_its_build_which_ctest_cannot_use_there(tmp_path):
    write_files(tmp_path, {"b/CMakeLists.txt": "include_directories(../common)", "common/b.h": "", "c": ""})
    assert sorted(gathered(tmp_path / "b", ".").files) == ["b/CMakeLists.txt", "common/b.h"]
    tmp_path /= "a"
    write_files(tmp_path, {"CMakeLists.txt": "project(a CUDA)", "a.cu": "", "build/CMakeCache.txt": ""})
    inputs = gathered(tmp_path, ".")
    assert (sorted(inputs.files), inputs.purposes) == (["CMakeLists.txt", "a.cu"], ["cuda"])
    for start, command, project in [
        (".", "ctest --test-dir build -R a", "."),
        ("build", "env ctest -R a", ".."),
    ]:
        with pytest.raises(UsageError, match=f"-- {project} -R a$"):
            gathered(tmp_path / start, *command.split())


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with running_fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        fleet.start_agent()
        yield fleet


@pytest.fixture(params=["remote", "ssh"])
def elsewhere(request, tmp_path_factory):
    """Runs a job that needs no GPU, and returns its result."""
    if request.param == "remote":
        fleet = request.getfixturevalue("fleet")
        yield lambda cwd, *words: fleet.json("run", "--remote", "--gpus", "0", *words, cwd=cwd)[1]
        return
    with running_sshd(tmp_path_factory.mktemp("host")) as host:
        yield lambda cwd, *words: gpudoctor_json("run", *host.flags, "--gpus", "0", *words, cwd=cwd)[1]


@pytest.mark.slow
def test_a_package_is_imported_there_as_if_it_were_installed(elsewhere, tmp_path):
    write_files(tmp_path, PACKAGE | {"run.sh": ""})
    python = ["env", sys.executable, "-m"]
    assert elsewhere(tmp_path, "--", *python, "pkg.train")["verdict"] == "clean"
    assert elsewhere(tmp_path / "tests", "--", *python, "pytest", "test_ops.py::test_a")["verdict"] == "clean"


@pytest.mark.slow
def test_an_executable_finds_its_projects_libraries_there(elsewhere, tmp_path):
    sources = {
        "deep/b.c": "int b(void) { return 7; }",
        "lib/a.c": "int b(void); int a(void) { return b(); }",
        "main.c": "int a(void); int system(const char *);\n"
        'int main() { system("grep lib[ab].so /proc/$PPID/maps"); return a(); }',
    }
    write_files(tmp_path, sources)
    build = (
        f"{require('gcc')} -shared -fPIC deep/b.c -Wl,-soname,libb.so.1 -o deep/libb.so.1.2; "
        "ln -s libb.so.1.2 deep/libb.so.1; "
        "gcc -shared -fPIC lib/a.c deep/libb.so.1 '-Wl,-rpath,${ORIGIN}/../deep' -o lib/liba.so; "
        f"gcc main.c -Llib -la -lm -Wl,-rpath-link,deep,-rpath,{tmp_path}/lib -o app"
    )
    subprocess.run(build, shell=True, cwd=tmp_path, check=True)
    assert sorted(gathered(tmp_path, "./app").files) == ["app", "deep/libb.so.1", "lib/liba.so"]
    result = elsewhere(tmp_path, "--", "./app")
    loaded = Path(result["folder"], "output.log").read_text()
    assert (result["steps"][0]["exit_status"], "liba.so" in loaded, f"{tmp_path}/" in loaded) == (
        7,
        True,
        False,
    )
    assert "GPUDOCTOR_UPLOAD" not in result["next_step"]


@pytest.mark.slow
def test_a_cmake_project_is_built_and_tested_there(elsewhere, tmp_path):
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(a C)\n"
    lists += "enable_testing()\nadd_executable(a a.c)\nadd_test(t a)"
    write_files(tmp_path, {"CMakeLists.txt": lists, "a.c": "int main() {}"})
    result = elsewhere(tmp_path, "--", ".")
    assert "100% tests passed" in Path(result["folder"], "output.log").read_text(), result


@pytest.mark.slow
def test_directories_are_made_there_and_the_result_says_that_they_were_empty(elsewhere, tmp_path):
    write_files(tmp_path, {"data/set": "", "out/old": "", "good": "1\n"})
    result = elsewhere(
        tmp_path, "--expect-file", "out/new=good", "--", "sh", "-c", "ls $0 && echo 1 > out/new", "data"
    )
    assert (result["verdict"], any("without data" in note for note in result["notes"])) == ("clean", True)


@pytest.mark.slow
def test_a_finding_above_the_working_directory_gets_this_machines_path(elsewhere, tmp_path):
    write_files(
        tmp_path,
        {
            ".git/x": "",
            "pyproject.toml": "",
            "pk/ops.py": "raise ValueError",
            "tools/run.py": "import pk.ops",
        },
    )
    result = elsewhere(tmp_path / "tools", "--", "python3", "run.py")
    assert result["findings"][0]["source_path"] == f"{tmp_path}/pk/ops.py"


def test_two_libraries_of_one_name_are_not_confused(tmp_path):
    def build(rpath):
        script = f"for d in a b; do {require('gcc')} -shared m.c -o $d/libf.so; "
        script += f"gcc m.c -Wl,--no-as-needed -L$d -lf -Wl,-rpath,{rpath}/$d -o t$d; done"
        subprocess.run(script, shell=True, cwd=tmp_path, check=True)
        return gathered(tmp_path, "./ta", "./tb")

    write_files(tmp_path, {"m.c": "int main() {}", "a/x": "", "b/x": ""})
    inputs = build("'$ORIGIN'")
    assert (sorted(inputs.files), inputs.spec.env) == (["a/libf.so", "b/libf.so", "ta", "tb"], {})
    with pytest.raises(UsageError, match=r"both a/libf\.so and b/libf\.so"):
        build(tmp_path)


def test_a_toolkits_and_the_drivers_libraries_stay(tmp_path):
    write_files(tmp_path, {"a.c": "int main() {}", "cuda/bin/nvcc": "", "cuda/lib/x": ""})
    build = (
        f"for lib in libcuda.so.1 cuda/lib/libcudart.so.13; do {require('gcc')} -shared a.c -o $lib "
        "-Wl,-soname,$(basename $lib); done; "
        f"gcc a.c -Wl,--no-as-needed libcuda.so.1 cuda/lib/libcudart.so.13 "
        f"-Wl,-rpath,{tmp_path}/cuda/lib -o app"
    )
    subprocess.run(build, shell=True, cwd=tmp_path, check=True)
    assert list(gathered(tmp_path, "./app").files) == ["app"]


@pytest.fixture
def packings(monkeypatch):
    calls, pack = [], bundle.pack
    monkeypatch.setattr(bundle, "pack", lambda *arguments: calls.append(1) or pack(*arguments))
    return calls


@pytest.mark.slow
def test_unchanged_inputs_are_not_packed_again_and_no_change_is_missed(fleet, tmp_path, packings):
    def output():
        time.sleep(0.05)
        job = fleet.client.submit(shell("cat data"), include=["data"], cwd=tmp_path)
        return fleet.ended(job.id) and fleet.output(job.id)

    (data := tmp_path / "data").write_text("one")
    assert (output(), output(), len(packings)) == ("one", "one", 1)
    before = data.stat()
    data.write_text("two")
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert output() == "two"


@pytest.mark.slow
def test_inputs_that_cannot_fit_are_refused_before_packing(tmp_path, packings):
    (tmp_path / "noise").write_bytes(os.urandom(20 << 20))
    (tmp_path / "zeros").write_bytes(bytes(20 << 20))
    with running_fleet(tmp_path / "fleet", max_bundle_bytes=1 << 20) as fleet:
        with pytest.raises(GpuDoctorError, match="max_bundle_bytes"):
            fleet.client.submit(shell("true"), include=["noise"], cwd=tmp_path)
        assert packings == []
        assert fleet.client.submit(shell("true"), include=["zeros"], cwd=tmp_path).state == "queued"
