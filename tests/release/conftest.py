import json

import pytest

from support.release import Installation, extract


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return Installation(extract("source", tmp_path_factory.mktemp("release")))


@pytest.fixture
def stored(tmp_path):
    """A copy of the data that the release wrote."""
    return extract("data", tmp_path / "stored")


@pytest.fixture
def facts(stored):
    return json.loads((stored / "facts.json").read_text())
