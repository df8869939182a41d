"""Sentence embeddings with ONNX Runtime on the CPU, from Hugging Face or a local folder."""

import json
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from filter_service.engine.vectors import Floats, Ints
from filter_service.errors import InputError, MissingExtraError

CHUNK_TOKENS = 256
MOST_CHUNKS = 16
"""A longer document is read in this many chunks, spread evenly from its start to its end."""

_GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_LENGTH, _POOLING = "sentence_bert_config.json", "1_Pooling/config.json"
_PROMPTS = "config_sentence_transformers.json"
_UNDECLARED_PREFIXES = {
    r"\be5-(small|base|large)\b(?!-instruct)": ("query: ", "passage: "),
    r"\bnomic-embed-text\b": ("search_query: ", "search_document: "),
}
"""By name, the models that were trained with prefixes and do not say so in their files."""


class Embedder:
    """Unit vectors for texts. Safe to call from several threads."""

    def __init__(self, graph: Path, folder: Path, threads: int) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a thread for each text scales better
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        self._threads = threads
        self.prompts: dict[str, str] = _options(folder / _PROMPTS).get("prompts") or {}
        self._first_token = _options(folder / _POOLING).get("pooling_mode_cls_token", False)

        # Find the special tokens, such as [CLS] and [SEP], that frame each chunk.
        bare, framed = self._tokens("a").tolist(), self._tokens("a", framed=True).tolist()
        start = framed.index(bare[0])
        self._opening, self._closing = framed[:start], framed[start + len(bare) :]
        longest = _options(folder / _LENGTH).get("max_seq_length", CHUNK_TOKENS)
        self._chunk_tokens = min(longest, CHUNK_TOKENS) - (len(framed) - len(bare))
        self.dimensions = len(self._pooled(np.array(framed)))

    def __call__(self, texts: Sequence[str], prefix: str = "") -> Floats:
        """One row for each text; zeros for a text without tokens. Each chunk gets the prefix."""
        embed = partial(self._embed, self._tokens(prefix)[: self._chunk_tokens // 2])
        if self._threads == 1 or len(texts) < 2:
            rows = [embed(text) for text in texts]
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                rows = list(pool.map(embed, texts))
        return np.array(rows, np.float32).reshape(len(texts), self.dimensions)

    def _embed(self, prefix: Ints, text: str) -> Floats:
        tokens = self._tokens(text)
        if not len(tokens):
            return np.zeros(self.dimensions, np.float32)
        chunks = np.array_split(tokens, -(-len(tokens) // (self._chunk_tokens - len(prefix))))
        read = np.linspace(0, len(chunks) - 1, min(len(chunks), MOST_CHUNKS)).round().astype(int)
        framed = [
            np.r_[self._opening, prefix, chunks[at], self._closing].astype(np.int64) for at in read
        ]
        return _unit(np.sum([self._pooled(chunk) for chunk in framed], axis=0))

    def _tokens(self, text: str, *, framed: bool = False) -> Ints:
        encoding = self._tokenizer.encode(
            text,
            add_special_tokens=framed,
            encode_special_tokens=True,
            padding=None,
            truncation=None,
        )
        return np.array(encoding.ids, np.int64)

    def _pooled(self, tokens: Ints) -> Floats:
        # One chunk a run: a quantized graph scales its numbers by all that the run holds, so
        # a vector would depend on its neighbours. On a CPU, batches save little.
        row = tokens[None]
        given = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": 0 * row}
        states = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        if states.ndim == 1:  # the graph pools by itself
            return _unit(states)
        return _unit(states[0] if self._first_token else states.mean(axis=0))


@lru_cache(maxsize=2)
def load_embedder(name: str, threads: int | None = None) -> Embedder:
    """`name` is a folder or a Hugging Face repository, which is downloaded once."""
    try:
        import huggingface_hub  # noqa: F401
        import onnxruntime  # noqa: F401
        import tokenizers  # noqa: F401
    except ImportError as error:
        raise MissingExtraError("a dense or hybrid model", "semantic") from error
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _download(name)
    graph = _graph(folder)
    if graph is None:
        raise InputError(
            f"the embedding model {name!r} needs tokenizer.json and onnx/model.onnx or model.onnx: "
            "name an ONNX export, such as Xenova/all-MiniLM-L6-v2, or retry a broken download"
        )
    try:
        return Embedder(graph, folder, threads or min(os.cpu_count() or 1, 8))
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise InputError(f"cannot load {graph} as a sentence embedding model: {error}") from error


def expected_prefixes(name: str) -> tuple[str, str]:
    """What a model expects before a query and before a document."""
    prompts = load_embedder(name).prompts
    declared = prompts.get("query", ""), prompts.get("document") or prompts.get("passage", "")
    known = (pair for pattern, pair in _UNDECLARED_PREFIXES.items() if re.search(pattern, name))
    return declared if any(declared) else next(known, declared)


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A copy at hand is never refreshed: newer weights would not fit the stored vectors.
    cached = try_to_load_from_cache(name, "tokenizer.json") if name.count("/") == 1 else None
    if isinstance(cached, str) and _graph(Path(cached).parent):
        return Path(cached).parent
    try:
        folder = Path(hf_hub_download(name, "tokenizer.json")).parent
        for optional in (_LENGTH, _POOLING, _PROMPTS):
            _fetched(name, optional, folder.name)
        any(_fetched(name, graph, folder.name) for graph in _GRAPHS)
    except Exception as error:  # those of the hub, of its HTTP client and of the disk
        raise InputError(
            f"the embedding model {name!r} is no folder, and Hugging Face did not supply it "
            f"({type(error).__name__}). Check the name and the connection, or download the model "
            "elsewhere and set FILTER_SERVICE_EMBEDDING_MODEL to its folder"
        ) from error
    return folder


def _fetched(name: str, file: str, revision: str) -> bool:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        hf_hub_download(name, file, revision=revision)
    except EntryNotFoundError:
        return False
    return True


def _graph(folder: Path) -> Path | None:
    if not (folder / "tokenizer.json").is_file():
        return None
    return next((folder / graph for graph in _GRAPHS if (folder / graph).is_file()), None)


def _options(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / (np.linalg.norm(vector) or 1), np.float32)
