import signal
import sqlite3
import time
from contextlib import closing

import pytest

from tests.subjects import stream


def write(path, documents):
    path.write_bytes(b"\n".join(document.to_json() for document in documents))
    return path


@pytest.fixture
def filled(run, workspace):
    run("publish", write(workspace / "first.jsonl", stream(40)))


def test_similar_topics_and_a_profile_from_a_document(run, filled):
    found = run("similar", "3", "--limit", 4).column("document_id")
    assert [int(each) % 4 for each in found] == [3] * 4
    assert run("topics").column("size") == [10] * 4
    run("more-like", "3", "--id", "music")
    assert run("profiles").column("id") == ["music"]
    assert "no document has the id" in run("similar", "absent", status=1).err


def test_rebuild_takes_options_and_keeps_the_rest(run, filled):
    assert "model tfidf, language none" in run("rebuild", "--language", "none").err
    run("rebuild", "--weighting", "Lnu.ltu")
    assert "model bm25, language none" in run("rebuild", "--model", "bm25").err
    assert "hybrid" in run("rebuild", "--model", "magic", status=1).err


def test_a_changed_variable_is_refused_until_the_rebuild(run, filled, monkeypatch):
    monkeypatch.setenv("FILTER_SERVICE_MODEL", "lsi")
    assert "filter-service rebuild" in run("similar", "3", status=1).err
    assert "model lsi" in run("rebuild").err
    assert run("similar", "3").rows


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_rebuild_leaves_a_working_database(run, start, workspace, embedding_model, how):
    run("subscribe", "piano concert", "--threshold", 0.2)
    alerts = run("publish", write(workspace / "many.jsonl", stream(1500))).rows
    process = start("rebuild", "--model", "hybrid")
    with closing(sqlite3.connect(workspace / "cli.db", timeout=60)) as connection:
        while not connection.execute("SELECT count(*) FROM rebuilt").fetchone()[0]:
            assert process.poll() is None
            time.sleep(0.01)
    process.send_signal(how)
    process.wait()
    assert "model tfidf" in run("rebuild", "--weighting", "default").err
    assert run("alerts").rows == alerts
