"""Retrieval models. Each is an analyzer, a weighting and an index that fit together."""

from collections.abc import Callable, Sequence

from filter_service.engine.analysis import Analyzer, Extracted
from filter_service.engine.epoch import Epoch
from filter_service.engine.index import Index
from filter_service.engine.retrieval.weightings import EmbeddedWeighting, LatentWeighting
from filter_service.engine.vectors import Floats, Vectors
from filter_service.engine.weighting import Weighting
from filter_service.settings.scoring import ScoringSettings

Embed = Callable[[Sequence[str], str], Floats]
"""From texts, and a prefix for each, to unit vectors."""

EMBEDDED = {"dense": 1.0, "hybrid": 0.5}
"""The models that need embeddings, and the share of a score that these decide."""


class Model:
    def __init__(self, settings: ScoringSettings, embed: Embed) -> None:
        self.settings = settings
        self.analyzer = (
            _EmbeddingAnalyzer(settings, embed)
            if settings.model in EMBEDDED
            else Analyzer(settings.language)
        )
        self.has_space_per_epoch = settings.model == "lsi"
        """Whether a document's vector fits only the profiles that were learned in its epoch."""
        self._latest: tuple[int, Weighting] | None = None

    def weighting(self, epoch: Epoch) -> Weighting:
        """Only LSI's depends on the epoch. The latest is kept, since it takes a second to fit."""
        settings, latest = self.settings, self._latest
        if settings.model in EMBEDDED:
            return EmbeddedWeighting(settings, EMBEDDED[settings.model])
        if not self.has_space_per_epoch:
            return Weighting(settings.weighting, settings)
        if latest is None or latest[0] != epoch.number:
            latest = self._latest = epoch.number, LatentWeighting(settings, epoch)
        return latest[1]

    def index(self) -> Index:
        return Index()


class _EmbeddingAnalyzer(Analyzer):
    """Term counts with an embedding beside them, which is then stored and erased with them."""

    def __init__(self, settings: ScoringSettings, embed: Embed) -> None:
        super().__init__(settings.language)
        self._embed, self._settings = embed, settings

    def documents(self, documents: Sequence[Extracted]) -> Vectors:
        texts = [f"{each.title}\n{each.body}".strip() for each in documents]
        return (
            super()
            .documents(documents)
            .with_dense(self._embed(texts, self._settings.document_prefix))
        )

    def queries(self, texts: Sequence[str], languages: Sequence[str | None]) -> Vectors:
        return (
            super()
            .queries(texts, languages)
            .with_dense(self._embed(texts, self._settings.query_prefix))
        )
