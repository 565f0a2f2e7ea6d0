import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.pages.shop import a_shop

STAYS_HOME = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=STAYS_HOME)


@pytest.fixture
def page(browser):
    """It fails the test if the security policy blocks anything, or a script throws."""
    with browser.new_context() as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda said: "Policy" in said.text and complaints.append(said.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.set_default_timeout(15_000)
        yield page
        assert not complaints


@pytest.fixture
def shop(warehouse, project, web):
    with a_shop(warehouse, project, web) as server:
        yield server
