import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.web.running import eventually


@pytest.mark.slow
def test_on_a_terminal_the_demo_ends_in_a_flowing_inbox(tmp_path):
    ours, theirs = pty.openpty()
    desktop = ("DISPLAY", "WAYLAND_DISPLAY")
    environment = {name: value for name, value in os.environ.items() if name not in desktop}
    opened, browser, scratch = tmp_path / "opened", tmp_path / "browser", tmp_path / "scratch"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o755)
    scratch.mkdir()
    demo = subprocess.Popen(
        [Path(sys.executable).with_name("filter-service"), "demo"],
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        env=environment | {"BROWSER": str(browser), "TMPDIR": str(scratch)},
    )
    os.close(theirs)
    try:
        shown = b""
        while not (printed := re.search(rb"(http://\S+)\s", shown)):
            shown += os.read(ours, 4096)
        assert b"3. Vote" in shown
        links = printed[1].decode(), eventually(lambda: opened.exists() and opened.read_text())
        for link in links:
            with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as client:
                inbox = client.get(link.strip()).raise_for_status()
                assert "return to Holm Fen" in inbox.text
                eventually(lambda: "chick hatches" in client.get(inbox.url).text, 60)  # noqa: B023
        demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 0
    finally:
        demo.kill()
        demo.wait()
        os.close(ours)
    assert not list(scratch.iterdir())
