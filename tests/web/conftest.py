import os

import pytest
from playwright.sync_api import expect

from tests.clients import book
from tests.clients.browser import EXECUTABLE, chromium
from tests.support.fake_engine import FakeEngine
from tests.support.servers import PATIENCE, server_thread
from tests.web.steps import SETTINGS

MILLISECONDS = PATIENCE * 1000
FAILED_REQUEST = "Failed to load resource"


@pytest.fixture(scope="module")
def engine():
    return FakeEngine(book.Counting())


@pytest.fixture(scope="module")
def client(tmp_path_factory, engine):
    folder = tmp_path_factory.mktemp("service")
    with server_thread(folder, engine, api_keys=[book.KEY], **SETTINGS) as client:
        client.headers["Authorization"] = f"Bearer {book.KEY}"
        yield client


@pytest.fixture(scope="module")
def browser():
    if EXECUTABLE is None:
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("Chromium is not on PATH: apt-get install chromium")
    expect.set_options(timeout=MILLISECONDS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    """Every test also shows that the page broke no rule and asked no other host."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(MILLISECONDS)
    page = context.new_page()
    complaints, requests = [], []
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))
    yield page
    context.close()
    assert [text for text in complaints if FAILED_REQUEST not in text] == []
    assert all(request.startswith((requests[0], "data:")) for request in requests)


@pytest.fixture
def page(tab, client):
    tab.goto(str(client.base_url))
    expect(tab.locator("#model")).to_have_text("fake on cuda")
    return tab


@pytest.fixture
def pages_read(engine):
    """The numbers on the pages that the engine is given during this test."""
    engine.answer.numbers.clear()
    return engine.answer.numbers
