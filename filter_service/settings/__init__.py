"""Settings, from arguments, then FILTER_SERVICE_* variables, then a TOML file."""

import os

from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from filter_service.errors import InputError
from filter_service.settings.delivery import DeliverySettings
from filter_service.settings.feeds import FeedSettings
from filter_service.settings.kafka import KafkaSettings
from filter_service.settings.records import RecordSettings
from filter_service.settings.scoring import ScoringSettings
from filter_service.settings.server import ServerSettings

__all__ = ["SCORING_SETTINGS", "ScoringSettings", "Settings"]

SCORING_SETTINGS = set(ScoringSettings.model_fields)


class Settings(
    ScoringSettings,
    RecordSettings,
    ServerSettings,
    FeedSettings,
    DeliverySettings,
    KafkaSettings,
    BaseSettings,
):
    """Every setting of the service. FILTER_SERVICE_CONFIG names the TOML file."""

    model_config = SettingsConfigDict(env_prefix="FILTER_SERVICE_", env_ignore_empty=True)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        path = os.environ.get("FILTER_SERVICE_CONFIG") or None
        if path and not os.access(path, os.R_OK):
            raise InputError(f"cannot read the settings file {path}")
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls, path)
