"""One Chromium and one Firefox, for all the tests in the xdist group "pages"."""

import browsers
import pytest


@pytest.fixture(autouse=True, scope="module")
def _small_embeddings():
    """t-SNE takes seconds on the page's 1,000 rows."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("harness.report.explore.page.EMBEDDED_ROWS", 20)
        yield


@pytest.fixture(scope="session")
def chromium():
    with browsers.chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def firefox():
    with browsers.firefox() as browser:
        yield browser


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    """Each browser in turn. A test fails if a page logs an error or requests anything but pages."""
    browser = request.getfixturevalue(request.param)
    browser.problems.clear()
    yield browser
    assert browser.problems == []
