"""A page in a real Chromium: the one on the PATH, or else Playwright's own."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import Error, sync_playwright


@contextmanager
def chromium_page(**options):
    """Options go to the browser's context, such as `viewport` and `timezone_id`."""
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except Error:
            pytest.skip("no Chromium: install it, or run `playwright install chromium`")
        page = browser.new_page(**options)
        page.set_default_timeout(60_000)
        yield page
        browser.close()
