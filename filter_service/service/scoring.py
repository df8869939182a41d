"""The settings that a database remembers, and the model that they name."""

from dataclasses import dataclass
from pathlib import Path

import orjson

from filter_service.engine.analysis import language_name
from filter_service.engine.retrieval import Model
from filter_service.errors import InputError
from filter_service.service.models import check_model, load_model
from filter_service.settings import ScoringSettings, Settings
from filter_service.store.counters import Counters, in_order, read_counters
from filter_service.store.database import Database

REMEMBERED = set(ScoringSettings.model_fields)


@dataclass(frozen=True, eq=False)
class Scoring:
    stored: str | None
    """As in the database, where each rebuild changes it."""
    settings: Settings
    model: Model

    @property
    def generation(self) -> int:
        return int(orjson.loads(self.stored or "{}").get("generation", 0))


def stored_form(settings: ScoringSettings, generation: int = 0) -> str:
    """With one name for a language, and a folder's path as it reads from any directory."""
    values = settings.model_dump(include=REMEMBERED)
    values["language"] = language_name(settings.language)
    if (folder := Path(settings.embedding_model).expanduser()).is_dir():
        values["embedding_model"] = str(folder.absolute())
    return orjson.dumps(values | {"generation": generation}).decode()


class RememberedScoring:
    """A new database takes the given settings; an old one refuses to be given others."""

    def __init__(self, database: Database, given: Settings) -> None:
        self.latest = Scoring(None, given, load_model(given))
        with database.read() as connection:
            counters = read_counters(connection)
        if counters.scoring is None:
            check_model(given)
            with in_order(database) as (_, counters):
                counters.scoring = counters.scoring or stored_form(given)
        remembered, wanted = self.at(counters).settings, orjson.loads(stored_form(given))
        for name in sorted(REMEMBERED & given.model_fields_set):
            if wanted[name] != getattr(remembered, name):
                raise InputError(
                    f"the database {database} uses {name} = {getattr(remembered, name)!r}, not "
                    f"{wanted[name]!r}. To change it, run `filter-service rebuild` with these "
                    f"settings, or open it without and call rebuild({name}={wanted[name]!r})"
                )

    def at(self, counters: Counters) -> Scoring:
        """The scoring in force in the transaction that read these counters."""
        scoring = self.latest
        if scoring.stored != counters.scoring:
            remembered = ScoringSettings.model_validate_json(counters.scoring or "{}")
            settings = scoring.settings.model_copy(update=dict(remembered))
            scoring = self.latest = Scoring(counters.scoring, settings, load_model(settings))
        return scoring
