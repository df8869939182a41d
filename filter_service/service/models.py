"""Gives the engine its model, with the embedder that the engine may not load by itself."""

from collections.abc import Sequence

from filter_service.embedder import load_embedder
from filter_service.engine.retrieval import EMBEDDED, Model
from filter_service.engine.vectors import Floats
from filter_service.settings.scoring import ScoringSettings


def load_model(settings: ScoringSettings) -> Model:
    """Cheap: an embedding model loads at the first text, so reading alerts never waits for it."""

    def embed(texts: Sequence[str]) -> Floats:
        return load_embedder(settings.embedding_model)(texts)

    return Model(settings, embed)


def check_model(settings: ScoringSettings) -> None:
    """Fail now if it cannot be loaded, before a database comes to depend on it."""
    if settings.model in EMBEDDED:
        load_embedder(settings.embedding_model)
