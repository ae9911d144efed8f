import shutil

import pytest

from support import EXAMPLES
from support.planted import build_programs


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """A directory with the examples and their builds: see `support.planted.BUILDS`."""
    directory = tmp_path_factory.mktemp("programs")
    shutil.copytree(EXAMPLES, directory, dirs_exist_ok=True)
    build_programs(directory)
    return directory
