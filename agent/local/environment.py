"""The variables that a job starts with: what toolchains need, and nothing else of the agent's."""

import os
import re
import site
import sys
from pathlib import Path

from gpudoctor.agent.settings import AgentSettings, Environment
from gpudoctor.jobs.secrets import secrets_among

_TOOLCHAIN_VARIABLE = re.compile(
    r"PATH|(LD_)?LIBRARY_PATH|CPATH|C(PLUS)?_INCLUDE_PATH|PKG_CONFIG_PATH|CC|CXX|LANG|LC_\w+|TZ"
    r"|PYTHONPATH|VIRTUAL_ENV|CONDA_PREFIX|PYENV_(ROOT|VERSION)"
    r"|CUDA_\w+|CUDACXX|CUDAHOSTCXX|NVCC_\w+|LIB(NVVM|NVJITLINK|CLANG)_PATH"
    r"|CARGO_HOME|RUSTUP_(HOME|TOOLCHAIN)"
)
# Found through HOME by default, which a job does not share.
_HOME_DIRECTORIES = {"RUSTUP_HOME": ".rustup", "CARGO_HOME": ".cargo"}


def job_variables(settings: AgentSettings, environment: Environment) -> dict[str, str]:
    secrets = secrets_among(os.environ)
    variables = {
        name: value
        for name, value in os.environ.items()
        if name in settings.pass_env or (_TOOLCHAIN_VARIABLE.fullmatch(name) and name not in secrets)
    }
    variables.setdefault("PATH", os.defpath)
    for name in variables.keys() & {"PATH", "PYTHONPATH", "LD_LIBRARY_PATH"}:
        # An empty or relative entry would mean the job's own directory to the runner and the tools.
        directories = filter(None, variables[name].split(os.pathsep))
        variables[name] = os.pathsep.join(map(os.path.abspath, directories))
    for name, directory in _HOME_DIRECTORIES.items():
        if (Path.home() / directory).is_dir():
            variables.setdefault(name, str(Path.home() / directory))
    if site.USER_BASE and site.USER_SITE in sys.path:
        variables["PYTHONUSERBASE"] = site.USER_BASE
    if toolkit := environment.toolkit:
        variables.update(dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDA_TOOLKIT_PATH"), str(toolkit)))
        _prepend(variables, "PATH", toolkit / "bin")
        _prepend(variables, "LD_LIBRARY_PATH", toolkit / "lib64")
    if environment.venv:
        variables["VIRTUAL_ENV"] = str(environment.venv)
        _prepend(variables, "PATH", environment.venv / "bin")
    return variables | environment.env


def _prepend(variables: dict[str, str], name: str, directory: Path) -> None:
    if directory.is_dir():
        variables[name] = os.pathsep.join(filter(None, (str(directory), variables.get(name))))
