"""Fetching an embedding model from a hub that fails, or whose model changes."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from filter_service.db.counters import sequenced_write
from filter_service.db.database import Database
from tests.doubles.receiver import Receiver

FIRST, SECOND = "1" * 40, "2" * 40
POOLING = "1_Pooling/config.json"

# The hub's client reads its variables at import, so each machine is a process.
SCORE = """
import json, sys, time
from filter_service import Document, FilterService, Profile, Settings

time.sleep = lambda seconds: None  # between the client's retries
settings = Settings(model="dense", embedding_model="desk/model")
with FilterService.open(sys.argv[1], settings) as service:
    if changes := json.loads(sys.argv[2]):
        service.rebuild(**changes)
    if not service.count_profiles():
        service.subscribe(Profile(id="p", query="car crash", threshold=0))
    (alert,) = service.publish(Document(id=service.last_alert_id(), text="A lorry overturned"))
    print(json.dumps([service.settings.embedding_revision, round(alert.score, 3)]))
"""


class Hub(Receiver):
    """One model with two commits, which differ in their pooling."""

    def __init__(self, source):
        super().__init__()
        shared = {
            name: (source / name).read_bytes()
            for name in ("tokenizer.json", "onnx/model_quantized.onnx")
        }
        self.commits = {FIRST: shared | {POOLING: b'{"pooling_mode": "cls"}'}, SECOND: shared}
        self.main, self.failing = FIRST, ()
        self.answer = self._answer
        self.RequestHandlerClass = type(
            "Handler", (self.RequestHandlerClass,), {"do_HEAD": self.RequestHandlerClass.respond}
        )

    def _answer(self, request):
        revision, _, name = request.path.removeprefix("/desk/model/resolve/").partition("/")
        commit = self.main if revision == "main" else revision
        if name in self.failing:
            return 503, {}, b""
        if (content := self.commits.get(commit, {}).get(name)) is None:
            as_the_hub = {"x-error-code": "EntryNotFound", "x-repo-commit": commit}
            return 404, {} if name == "modules.json" else as_the_hub, b""  # a mirror gives no code
        headers = {"x-repo-commit": commit, "etag": hashlib.sha256(content).hexdigest()}
        headers["content-length"] = str(len(content))
        return 200, headers, b"" if request.method == "HEAD" else content


@pytest.fixture
def hub(embedding_model):
    from huggingface_hub import try_to_load_from_cache

    with Hub(Path(try_to_load_from_cache(embedding_model, "tokenizer.json")).parent) as hub:
        yield hub


@pytest.fixture
def score(hub, tmp_path):
    """The stored revision and one document's score, or else the error."""

    def run(**changes):
        kept = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        ended = subprocess.run(
            [sys.executable, "-c", SCORE, tmp_path / "test.db", json.dumps(changes)],
            env=kept | {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "cache")},
            capture_output=True,
            text=True,
        )
        return ended.stderr if ended.returncode else json.loads(ended.stdout)

    return run


def test_the_model_is_as_published_at_the_stored_revision(hub, score, tmp_path):
    hub.failing = [POOLING]
    assert "Hugging Face did not supply it" in score()
    hub.failing = []
    revision, by_first_token = score()
    assert revision == FIRST

    with closing(Database(tmp_path / "test.db")) as old, sequenced_write(old) as (_, counters):
        stored = json.loads(counters.scoring)
        del stored["embedding_revision"]  # as release 1.0.0 left it
        counters.scoring = json.dumps(stored)
    hub.main = SECOND
    hub.requests.clear()
    assert score() == [FIRST, by_first_token]
    assert hub.requests == []

    shutil.rmtree(tmp_path / "cache")  # a new pod
    assert score() == [FIRST, by_first_token]

    revision, by_mean = score(embedding_revision=SECOND)
    assert revision == SECOND and by_mean < by_first_token - 0.1

    next(tmp_path.glob(f"cache/**/snapshots/{FIRST}/{POOLING}")).unlink()  # a partial copy
    assert score(embedding_revision=FIRST) == [FIRST, by_first_token]
