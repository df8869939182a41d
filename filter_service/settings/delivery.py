"""Settings of notifications, and of where outgoing requests may go."""

from email.utils import parseaddr
from typing import Annotated, Literal

from pydantic import BaseModel, Field, IPvAnyNetwork, SecretStr, field_validator
from pydantic_settings import NoDecode


class DeliverySettings(BaseModel):
    allowed_networks: Annotated[tuple[IPvAnyNetwork, ...], NoDecode] = ()
    """Private ranges that feeds, webhooks and chat may reach."""

    smtp_host: str | None = None
    smtp_port: int = Field(default=587, ge=1, le=65535)
    smtp_username: str | None = None
    smtp_password: SecretStr | None = None
    smtp_security: Literal["auto", "starttls", "tls", "none"] = "auto"
    """`auto` is TLS on port 465, none to this machine, and STARTTLS anywhere else."""
    smtp_from: str | None = None
    """The sender, as `alerts@example.org` or `Alerts <alerts@example.org>`."""

    delivery_burst_seconds: float = Field(default=5, ge=0, le=600)
    """How long e-mail and chat wait for more alerts, so that a burst is one message."""
    delivery_timeout_seconds: float = Field(default=20, gt=0, le=600)
    delivery_retry_seconds: float = Field(default=2, gt=0, le=3600)
    """The wait after a first failure. It doubles with each further one, up to an hour."""
    delivery_give_up_hours: float = Field(default=72, ge=0)
    delivery_warn_minutes: float = Field(default=30, ge=0)
    """How long a destination fails before its owner is notified."""
    delivery_lease_seconds: float = Field(default=15, ge=1)
    """How soon the destinations of a server that died are taken over."""
    delivery_log_days: float = Field(default=90, gt=0)
    """How long finished deliveries stay in the log. Failed ones stay until replayed."""

    @field_validator("smtp_from")
    @classmethod
    def _one_sender(cls, sender: str | None) -> str | None:
        name, _, domain = parseaddr(sender or "")[1].rpartition("@")
        if sender and not (sender.isprintable() and name and name.isascii() and domain):
            raise ValueError("write it as alerts@example.org or Alerts <alerts@example.org>")
        return sender

    @field_validator("allowed_networks", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value
