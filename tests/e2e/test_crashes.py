"""A publish that is killed, or races another, ends with the alerts of an undisturbed one."""

import json
import random
import signal
import subprocess
import time

import pytest

from filter_service import FilterService

pytestmark = pytest.mark.timeout(600)

DOCUMENTS = 6000


@pytest.fixture
def stream(workspace):
    """Profiles of each kind, and documents among which are edits and retold stories."""
    chance = random.Random(1)
    vocabulary = [f"w{number}x" for number in range(3000)]

    def words(count):
        return " ".join(chance.choices(vocabulary, k=count))

    profiles = [{"query": words(1)} for _ in range(15)]
    profiles += [{"query": words(4), "threshold": 0.1} for _ in range(15)]
    profiles += [{"rule": f"{words(1)} -{words(1)}"} for _ in range(15)]
    documents = []
    for number in range(DOCUMENTS):
        document = {"id": number, "text": words(40)}
        if number > 10 and number % 20 == 0:
            document["text"] = chance.choice(documents)["text"]
        elif number > 10 and number % 20 == 1:
            document["id"] = chance.randrange(number)
        documents.append(document)
    for name, records in {
        "profiles": [{"id": number, **profile} for number, profile in enumerate(profiles)],
        "documents": documents,
    }.items():
        (workspace / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))


def timeless(rows):
    return [row | {"created": None} for row in rows]


def test_killed_at_random_points_and_run_again(run, start, stream, database):
    run("subscribe", "--file", "profiles.jsonl")
    expected = timeless(run("publish", "documents.jsonl").rows)
    assert any(alert["duplicate_of"] for alert in expected)

    run("subscribe", "--file", "profiles.jsonl", "--db", database)
    chance, stopped_at = random.Random(2), []
    with FilterService.open(database) as watcher:
        for share in (0, 0.2, 0.45):
            mark = max(watcher.last_alert_id(), share * len(expected))
            process = start(
                "publish", "documents.jsonl", "--db", database, stdout=subprocess.DEVNULL
            )
            # The marks spread the kills over the stream, and the pause over a batch's steps.
            while watcher.last_alert_id() <= mark and process.poll() is None:
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.06))
            process.kill()
            assert process.wait() in (0, -signal.SIGKILL), process.stderr.read()
            stopped_at.append(watcher.last_alert_id())
    assert len({count for count in stopped_at if 0 < count < len(expected)}) > 1, stopped_at

    rest = run("publish", "documents.jsonl", "--db", database)
    assert timeless(rest.rows) == expected[stopped_at[-1] :]
    assert timeless(run("alerts", "--db", database).rows) == expected


def test_two_publishers_of_one_file_give_each_alert_once(run, start, stream, workspace, database):
    run("subscribe", "--file", "profiles.jsonl")
    undisturbed = run("publish", "documents.jsonl").rows
    run("subscribe", "--file", "profiles.jsonl", "--db", database)
    outputs = [workspace / "first", workspace / "second"]
    racing = []
    for output in outputs:
        with output.open("w") as file:
            racing.append(start("publish", "documents.jsonl", "--db", database, stdout=file))
    assert [process.wait() for process in racing] == [0, 0]

    printed = [json.loads(line) for output in outputs for line in output.read_text().splitlines()]
    stored = run("alerts", "--db", database).rows
    assert sorted(alert["id"] for alert in printed) == [alert["id"] for alert in stored]

    def pairs(alerts):
        return sorted((alert["profile_id"], alert["document_id"]) for alert in alerts)

    assert pairs(stored) == pairs(undisturbed)
