"""A page in a real Chromium: the one on the PATH, Playwright's own, or else Debian's."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.servers.process import Missing, locked_cache


def program(playwright):
    own = playwright.chromium.executable_path
    if not shutil.which("chromium") and Path(own).exists():
        return own
    if not shutil.which("chromium") and os.geteuid() == 0:
        with suppress(OSError):
            for words in (["update"], ["install", "--yes", "chromium"]):
                subprocess.run(["apt-get", *words], capture_output=True)
    if path := shutil.which("chromium"):
        return path
    raise Missing("Chromium is needed: install it, or run `.venv/bin/playwright install chromium`")


class Chromium:
    def __init__(self):
        with sync_playwright() as playwright, locked_cache("chromium"):
            self._program = program(playwright)

    @contextmanager
    def page(self, **options):
        """Options go to the browser's context, such as `viewport` and `timezone_id`."""
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=self._program)
            page = browser.new_page(**options)
            page.set_default_timeout(60_000)
            yield page
            browser.close()
