"""Headless Chromium, from the system's packages."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

EXECUTABLE = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        arguments = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=EXECUTABLE, args=arguments)
        try:
            yield browser
        finally:
            browser.close()
