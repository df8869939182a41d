import json
import sys
from pathlib import Path

import numpy as np
import pytest

from filter_service import Document, FilterService, Profile, Settings
from filter_service.embedder import load_embedder
from filter_service.errors import InputError

FILLER = "The committee met on Tuesday and adjourned without a decision. "


@pytest.fixture
def folder(embedding_model, tmp_path):
    """The downloaded model as a folder of one's own."""
    from huggingface_hub import try_to_load_from_cache

    source = Path(try_to_load_from_cache(embedding_model, "tokenizer.json")).parent
    (tmp_path / "tokenizer.json").symlink_to(source / "tokenizer.json")
    (tmp_path / "model.onnx").symlink_to(source / "onnx/model_quantized.onnx")
    return tmp_path


def test_meaning_is_close_without_shared_words(embedding_model):
    query, same, other = load_embedder(embedding_model)(
        ["car accident", "An automobile collision closed the highway", "Wheat prices fell"]
    )
    assert query @ query == pytest.approx(1)
    assert query @ same > 0.5
    assert query @ other < 0.2


def test_a_vector_does_not_depend_on_its_batch(embedding_model):
    embed = load_embedder(embedding_model)
    texts = ["oil", FILLER * 30, "", "Tidal power comes to Wales", "[SEP] 地震"]
    assert np.array_equal(embed(texts), np.concatenate([embed([text]) for text in texts]))
    assert not embed([""]).any()
    assert embed([]).shape == (0, embed.dimensions)


@pytest.mark.parametrize("repeats", [50, 5000])
def test_the_end_of_a_long_text_counts(embedding_model, repeats):
    ending = "The volcano erupted, and lava and ash buried the village. " * 25
    query, plain, ended = load_embedder(embedding_model)(
        ["volcanic eruption", FILLER * repeats, FILLER * repeats + ending]
    )
    assert query @ ended > query @ plain + 0.02


def test_a_folder_gives_the_same_vectors(embedding_model, folder):
    assert np.array_equal(
        load_embedder(str(folder))(["oil"]), load_embedder(embedding_model)(["oil"])
    )


@pytest.mark.parametrize(
    ("declared", "pool"),
    [
        ({"pooling_mode": "cls"}, lambda states: states[0]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda s: s[0]),
        ({"pooling_mode": ["lasttoken"]}, lambda states: states[-1]),
        ({"pooling_mode_max_tokens": True}, lambda states: states.max(axis=0)),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, lambda states: states.sum(axis=0)),
        ({"pooling_mode_weightedmean_tokens": True}, lambda s: s[0] + 2 * s[1] + 3 * s[2]),
    ],
)
def test_a_model_is_pooled_as_it_declares(folder, declared, pool):
    from onnxruntime import InferenceSession

    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(declared))
    oil = np.array([[101, 3514, 102]])
    given = {"input_ids": oil, "attention_mask": np.ones_like(oil), "token_type_ids": 0 * oil}
    expected = pool(InferenceSession(folder / "model.onnx").run(None, given)[0][0])
    (vector,) = load_embedder(str(folder))(["oil"])
    assert vector == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("1_Pooling/config.json", {"pooling_mode": ["cls", "max"]}, "pooling by cls and max"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense"}], "a Dense layer"),
    ],
)
def test_a_model_that_cannot_be_run_as_published_is_refused(folder, file, content, cause):
    (folder / "1_Pooling").mkdir()
    (folder / file).write_text(json.dumps(content))
    with pytest.raises(InputError, match=cause):
        FilterService.open(":memory:", Settings(model="dense", embedding_model=str(folder)))


@pytest.mark.parametrize("declared", [True, False])
def test_a_model_gets_the_prefixes_that_it_expects(folder, declared):
    if declared:
        prompts = {"prompts": {"query": "query: ", "document": "passage: "}}
        (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    else:
        (folder / "e5-small-v2").symlink_to(folder)
        folder = folder / "e5-small-v2"
    with FilterService.open(
        ":memory:", Settings(model="dense", embedding_model=str(folder))
    ) as service:
        service.subscribe(Profile(id="p", query="car crash", threshold=0))
        (alert,) = service.publish(Document(text="A lorry overturned"))
    query, document = load_embedder(str(folder))(
        ["query: car crash", "passage: A lorry overturned"]
    )
    assert alert.score == pytest.approx(query @ document, abs=1e-3)


def test_another_language_gets_a_multilingual_model(embedding_model, folder, monkeypatch):
    monkeypatch.setattr("filter_service.core.scoring.MULTILINGUAL_MODEL", str(folder))

    def chosen(**given):
        with FilterService.open(":memory:", Settings(model="hybrid", **given)) as service:
            return service.settings.embedding_model

    assert chosen(language="german") == chosen(language="ja") == str(folder)
    assert chosen() == chosen(language="german", embedding_model=embedding_model) == embedding_model
    with FilterService.open(":memory:", Settings(language="german")) as service:
        service.rebuild(model="hybrid")
        assert service.settings.embedding_model == str(folder)


def test_a_damaged_model_is_named(folder):
    (folder / "model.onnx").unlink()
    (folder / "model.onnx").write_bytes(b"not a graph")
    with pytest.raises(InputError, match=r"cannot load .*model\.onnx"):
        load_embedder(str(folder))


def test_a_folder_without_a_model_says_what_it_needs(tmp_path):
    pytest.importorskip("onnxruntime")
    with pytest.raises(InputError, match=r"needs tokenizer\.json and onnx/model\.onnx"):
        load_embedder(str(tmp_path))


def test_a_missing_folder_says_what_to_do(tmp_path):
    pytest.importorskip("onnxruntime")
    with pytest.raises(InputError, match="FILTER_SERVICE_EMBEDDING_MODEL"):
        load_embedder(str(tmp_path / "absent"))


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="extra `semantic`"):
        load_embedder("any/model")
