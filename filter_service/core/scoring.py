"""The settings that a database remembers, and the model that they name."""

from collections.abc import Sequence, Set
from contextlib import suppress
from pathlib import Path

import orjson

from filter_service.db.counters import Counters, read_counters, sequenced_write
from filter_service.db.database import Database
from filter_service.embedder import as_published, cached_revision, load_embedder
from filter_service.engine.analysis import language_name
from filter_service.engine.analysis.languages import canonical
from filter_service.engine.retrieval import EMBEDDED, Model
from filter_service.engine.vectors import Floats
from filter_service.errors import InputError, MissingExtraError
from filter_service.settings import SCORING_SETTINGS, ScoringSettings, Settings
from filter_service.settings.scoring import ENGLISH_MODEL, MULTILINGUAL_MODEL


class ScoringConfig:
    def __init__(self, stored: str | None, settings: Settings) -> None:
        self.stored = stored
        """The JSON in `counters.scoring`, which every rebuild changes."""
        self.settings = settings
        self.model = Model(settings, self._embed)

    def _embed(self, texts: Sequence[str], prefix: str) -> Floats:
        """An embedding model loads at the first text, so reading alerts never waits for it."""
        embed = load_embedder(self.settings.embedding_model, self.settings.embedding_revision)
        return embed(texts, prefix)

    @property
    def generation(self) -> int:
        return int(orjson.loads(self.stored or "{}").get("generation", 0))


def with_fitting_model(settings: Settings, given: Set[str]) -> Settings:
    """Choose the embedding model, its revision and prefixes, unless they are among those given.

    Fails if the model cannot be loaded, before a database comes to depend on it.
    """
    if settings.model not in EMBEDDED:
        return settings
    name, revision = settings.embedding_model, settings.embedding_revision
    is_english = canonical(settings.language) in ("english", "porter", "none")
    if name == ENGLISH_MODEL and not is_english and "embedding_model" not in given:
        name, revision = MULTILINGUAL_MODEL, revision if "embedding_revision" in given else None
    published = as_published(name, revision)._asdict()
    chosen = {field: value for field, value in published.items() if field not in given}
    return settings.model_copy(update={"embedding_model": name, **chosen})


def stored_form(settings: ScoringSettings, generation: int = 0) -> str:
    """The settings as JSON, with the language's canonical name and a folder's absolute path."""
    values = settings.model_dump(include=SCORING_SETTINGS)
    values["language"] = language_name(settings.language)
    if (folder := Path(settings.embedding_model).expanduser()).is_dir():
        values["embedding_model"] = str(folder.absolute())
    return orjson.dumps(values | {"generation": generation}).decode()


class StoredScoringConfig:
    """A new database takes the given settings; an old one refuses to be given others."""

    def __init__(self, database: Database, given: Settings) -> None:
        self.latest = ScoringConfig(None, given)
        with database.read() as connection:
            counters = read_counters(connection)
        if counters.scoring is None:
            first = stored_form(with_fitting_model(given, given.model_fields_set))
            with sequenced_write(database) as (_, counters):
                counters.scoring = counters.scoring or first
        counters = self._pin_revision(database, counters, given.embedding_revision)
        remembered, wanted = self.at(counters).settings, orjson.loads(stored_form(given))
        for name in sorted(SCORING_SETTINGS & given.model_fields_set):
            if wanted[name] != getattr(remembered, name):
                raise InputError(
                    f"the database {database} uses {name} = {getattr(remembered, name)!r}, not "
                    f"{wanted[name]!r}. To change it, run `filter-service rebuild` with these "
                    f"settings, or open it without and call rebuild({name}={wanted[name]!r})"
                )

    def _pin_revision(self, database: Database, counters: Counters, given: str | None) -> Counters:
        """Release 1.0.0 stored no revision. It used the copy in this machine's cache."""
        old = self.at(counters)
        if old.settings.model in EMBEDDED and not old.settings.embedding_revision:
            with suppress(MissingExtraError):
                if revision := given or cached_revision(old.settings.embedding_model):
                    pinned = old.settings.model_copy(update={"embedding_revision": revision})
                    with sequenced_write(database) as (_, counters):
                        if counters.scoring == old.stored:
                            counters.scoring = stored_form(pinned, old.generation)
        return counters

    def at(self, counters: Counters) -> ScoringConfig:
        """Return the configuration in force in the transaction that read these counters."""
        scoring = self.latest
        if scoring.stored != counters.scoring:
            remembered = ScoringSettings.model_validate_json(counters.scoring or "{}")
            settings = scoring.settings.model_copy(update=dict(remembered))
            scoring = self.latest = ScoringConfig(counters.scoring, settings)
        return scoring
