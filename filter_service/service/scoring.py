"""The settings that a database remembers, and the model that they name."""

from dataclasses import dataclass

from filter_service.engine.models import Model
from filter_service.errors import InputError
from filter_service.service.models import load_model
from filter_service.settings import ScoringSettings, Settings
from filter_service.store.counters import Counters, in_order, read_counters
from filter_service.store.database import Database

REMEMBERED = set(ScoringSettings.model_fields)


@dataclass(frozen=True, eq=False)
class Scoring:
    stored: str | None
    """As in the database, where a rebuild changes it."""
    settings: Settings
    model: Model


class RememberedScoring:
    """A new database takes the given settings; an old one refuses to be given others."""

    def __init__(self, database: Database, given: Settings) -> None:
        self.latest = Scoring(None, given, load_model(given))
        with database.read() as connection:
            counters = read_counters(connection)
        if counters.scoring is None:
            with in_order(database) as (_, counters):
                counters.scoring = counters.scoring or given.model_dump_json(include=REMEMBERED)
        remembered = self.at(counters).settings
        for name in sorted(REMEMBERED & given.model_fields_set):
            if getattr(given, name) != getattr(remembered, name):
                raise InputError(
                    f"the database {database} uses {name} = {getattr(remembered, name)!r}, not "
                    f"{getattr(given, name)!r}. To change it, run `filter-service rebuild`"
                )

    def at(self, counters: Counters) -> Scoring:
        """The scoring in force in the transaction that read these counters."""
        scoring = self.latest
        if scoring.stored != counters.scoring:
            remembered = ScoringSettings.model_validate_json(counters.scoring or "{}")
            settings = scoring.settings.model_copy(update=dict(remembered))
            model = scoring.model if dict(settings) == dict(scoring.settings) else None
            scoring = Scoring(counters.scoring, settings, model or load_model(settings))
            self.latest = scoring
        return scoring
