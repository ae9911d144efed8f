import pytest

from gpudoctor.remote.features import supported
from support.browser import chromium, tab
from support.site import running_site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with running_site(tmp_path_factory.mktemp("site") / "data") as running:
        running.offer("gpu1", features=list(supported()))
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with tab(browser) as opened:
        yield opened
