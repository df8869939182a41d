"""Sentence embeddings with ONNX Runtime on the CPU, from Hugging Face or a local folder."""

import json
import logging
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from filter_service.engine.vectors import Floats, Ints
from filter_service.errors import InputError, MissingExtraError

CHUNK_TOKENS = 256
MOST_CHUNKS = 16
"""A longer document is read in this many chunks, spread evenly from its start to its end."""

_GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_LENGTH, _POOLING = "sentence_bert_config.json", "1_Pooling/config.json"
_PROMPTS, _MODULES = "config_sentence_transformers.json", "modules.json"
_UNDECLARED_PREFIXES = {
    r"\be5-(small|base|large)\b(?!-instruct)": ("query: ", "passage: "),
    r"\bnomic-embed-text\b": ("search_query: ", "search_document: "),
}
"""By name, the models that were trained with prefixes and do not say so in their files."""

_POOLINGS: dict[str, Callable[[Any], Any]] = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.mean(axis=0),  # the same, at unit length
    "weightedmean": lambda states: np.arange(1, len(states) + 1) @ states,
}
"""From the tokens' states to one vector, by the names of Sentence Transformers."""

log = logging.getLogger(__name__)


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
        self._pooling = _pooling(_options(folder / _POOLING))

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
        return _unit(states if states.ndim == 1 else self._pooling(states))  # some graphs pool


@lru_cache(maxsize=2)
def load_embedder(name: str, revision: str | None = None) -> Embedder:
    """`name` is a folder or a Hugging Face repository, which is downloaded once."""
    _require_extra()
    folder = _own_folder(name) or _cached(name, revision) or _download(name, revision)
    graph = _graph(folder)
    if graph is None:
        raise InputError(
            f"the embedding model {name!r} needs tokenizer.json and onnx/model.onnx or model.onnx: "
            "name an ONNX export, such as Xenova/all-MiniLM-L6-v2"
        )
    try:
        return Embedder(graph, folder, min(os.cpu_count() or 1, 8))
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise InputError(f"cannot load {graph} as a sentence embedding model: {error}") from error


class Published(NamedTuple):
    """The settings that use a model as its publisher meant."""

    embedding_revision: str | None
    query_prefix: str
    document_prefix: str


def as_published(name: str, revision: str | None) -> Published:
    """Fetch and check a model that a database is about to depend on."""
    _require_extra()
    if not (folder := _own_folder(name)):
        folder = _completed(name, revision)
        revision = folder.name
    load_embedder(name, revision)
    modules = {module["type"].rpartition(".")[2] for module in _options(folder / _MODULES)}
    if further := modules - {"Transformer", "Pooling", "Normalize"}:
        raise InputError(f"the embedding model {name!r} has a {min(further)} layer; choose another")
    prompts = _options(folder / _PROMPTS).get("prompts") or {}
    declared = prompts.get("query", ""), prompts.get("document") or prompts.get("passage", "")
    known = (pair for pattern, pair in _UNDECLARED_PREFIXES.items() if re.search(pattern, name))
    return Published(revision, *(declared if any(declared) else next(known, declared)))


def cached_revision(name: str) -> str | None:
    """The commit that this machine loads when none is named, if it has a copy."""
    _require_extra()
    folder = None if _own_folder(name) else _cached(name, None)
    return folder.name if folder else None


def _require_extra() -> None:
    if not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
        raise MissingExtraError("a dense or hybrid model", "semantic")


def _own_folder(name: str) -> Path | None:
    folder = Path(name).expanduser()
    return folder if folder.is_dir() else None


def _cached(name: str, revision: str | None) -> Path | None:
    """The folder of a finished download. Its name is the commit's hash."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # no repository has such a name
        found = try_to_load_from_cache(name, "tokenizer.json", revision=revision)
        if isinstance(found, str) and _graph(Path(found).parent):
            return Path(found).parent
    return None


def _completed(name: str, revision: str | None) -> Path:
    """Ask again for what a cached copy lacks, since another program may have fetched only part."""
    if not (folder := _cached(name, revision)):
        return _download(name, revision)
    try:
        _download(name, folder.name)
    except InputError:
        log.warning("Hugging Face is out of reach; using the copy of %s in %s", name, folder)
    return folder


def _download(name: str, revision: str | None) -> Path:
    """The graph comes last, so a download that breaks off is never taken for a whole one."""
    from huggingface_hub import hf_hub_download

    try:
        folder = Path(hf_hub_download(name, "tokenizer.json", revision=revision)).parent
        for optional in (_LENGTH, _POOLING, _PROMPTS, _MODULES):
            _fetched(name, optional, folder.name)
        if not _graph(folder):
            any(_fetched(name, graph, folder.name) for graph in _GRAPHS)
    except Exception as error:  # those of the hub, of its HTTP client and of the disk
        raise InputError(
            f"the embedding model {name!r}{f' at revision {revision}' if revision else ''} is no "
            f"folder, and Hugging Face did not supply it ({type(error).__name__}). Check the name "
            "and the connection, or download the model elsewhere and set "
            "FILTER_SERVICE_EMBEDDING_MODEL to its folder"
        ) from error
    return folder


def _fetched(name: str, file: str, revision: str) -> bool:
    """False only if the hub says that there is no such file. Any other failure is raised."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        hf_hub_download(name, file, revision=revision)
    except EntryNotFoundError as error:
        # A mirror's 404 lacks the hub's error code, so the client reports it as it does an outage.
        answers = (getattr(each, "response", None) for each in (error, error.__cause__))
        if not any(answer is not None and answer.status_code == 404 for answer in answers):
            raise
        return False
    return True


def _pooling(options: dict[str, Any]) -> Callable[[Any], Any]:
    """Newer files say `"pooling_mode": "cls"`, and older ones `"pooling_mode_cls_token": true`."""
    flags = [key for key, chosen in options.items() if chosen and key.startswith("pooling_mode_")]
    older = [re.sub(r"^pooling_mode_|(?<!len)_tokens?$", "", flag) for flag in flags]
    modes = options.get("pooling_mode") or older or "mean"
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if mode not in _POOLINGS:
        raise InputError(f"pooling by {mode} is not offered")
    return _POOLINGS[mode]


def _graph(folder: Path) -> Path | None:
    if not (folder / "tokenizer.json").is_file():
        return None
    return next((folder / graph for graph in _GRAPHS if (folder / graph).is_file()), None)


def _options(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / (np.linalg.norm(vector) or 1), np.float32)
