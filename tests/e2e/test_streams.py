"""Real processes: pipes that stay open, signals, and two at one database."""

import json
import os
import signal

import pytest

from filter_service import sample

pytestmark = pytest.mark.timeout(300)


def send(process, document_id, text):
    process.stdin.write(json.dumps({"id": document_id, "text": text}).encode() + b"\n")
    process.stdin.flush()


def receive(process):
    alert = json.loads(process.stdout.readline())
    return alert["profile_id"], alert["document_id"]


def test_match_alerts_while_its_input_stays_open(start, workspace):
    scratch = workspace / "scratch"
    scratch.mkdir()
    matching = start("match", sample.PROFILES, "-", env=os.environ | {"TMPDIR": str(scratch)})
    for number in range(3):
        send(matching, f"quiet{number}", "Council repairs bridge")
        send(matching, number, f"Merger number {number} agreed")
        assert receive(matching) == ("deals", str(number))
    assert list(scratch.glob("filter-service-*"))
    matching.terminate()
    assert (matching.wait(), matching.stderr.read()) == (128 + signal.SIGTERM, b"")
    assert not list(scratch.glob("filter-service-*"))


def test_running_commands_see_other_processes_changes(run, start):
    run("subscribe", "--id", "deals", "--rule", "merger")
    publishing, following = start("publish"), start("alerts", "--follow")
    send(publishing, 1, "A merger")
    assert receive(publishing) == receive(following) == ("deals", "1")

    run("subscribe", "tidal power")
    run("unsubscribe", "deals")
    send(publishing, 2, "Another merger")
    send(publishing, 3, "Tidal power grows")
    assert receive(publishing) == receive(following) == ("tidal-power", "3")

    for process in (publishing, following):
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")


def test_a_closed_pipe_ends_a_command_quietly(run, start):
    run("subscribe", "--file", sample.PROFILES)
    publishing = start("publish", sample.NEWS)
    publishing.stdout.close()
    assert (publishing.wait(), publishing.stderr.read()) == (1, b"")
    assert run("alerts").rows


def test_a_terminal_gets_a_table_in_which_titles_stay_text(run, start, workspace):
    title = "[bold red]Merger[/] \x1b[2J\x1b]0;owned\x07 of\nlines \u202e"
    (workspace / "d.jsonl").write_text(json.dumps({"id": "d\x1b[1A", "title": title}) + "\n{")
    run("subscribe", "--id", "deals", "--rule", "merger")
    screen, terminal = os.openpty()
    wide = os.environ | {"COLUMNS": "120", "TERM": "xterm"}
    publishing = start("publish", "d.jsonl", stdout=terminal, stderr=terminal, env=wide)
    os.close(terminal)
    shown = b""
    try:
        while chunk := os.read(screen, 4096):
            shown += chunk
    except OSError:  # how Linux says that the other side has closed
        pass
    os.close(screen)
    assert publishing.wait() == 1
    assert b"PROFILE" in shown
    assert b"[bold red]Merger[/]  [2J ]0;owned  of lines" in shown
    assert b"d [1A" in shown
    assert b"d.jsonl, line 2: not valid JSON" in shown
