import shutil

import pytest

from tests.support.web import Visitor, chromium, running_app


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with running_app(tmp_path_factory.mktemp("app"), "--max-upload=2", "--allow-host=Lab.test") as running:
        yield running
    assert running.process.returncode == 0
    assert running.log.read_text() == ""
    assert running.files() == []


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop, which must not outlast these tests."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with chromium() as launched:
        yield launched


@pytest.fixture
def arrive(browser, server):
    """Opens a new visit. None may raise a script error or ask for anything outside the app."""
    visitors = []

    def new():
        visitors.append(Visitor(browser, server))
        return visitors[-1]

    yield new
    for visitor in visitors:
        visitor.page.close()
    assert [trouble for visitor in visitors for trouble in visitor.trouble] == []


@pytest.fixture
def visitor(arrive):
    return arrive()
