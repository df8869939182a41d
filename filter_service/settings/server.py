"""Settings of the server."""

from typing import Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, field_validator

from filter_service.hosts import ascii_host


class ServerSettings(BaseModel):
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    public_url: str | None = None
    """Where people reach the server, for links in e-mail and for the cross-site check."""
    admin_token: SecretStr | None = None
    max_upload_mb: int = Field(default=32, ge=1)
    """The largest batch of documents or profiles in one request."""
    max_streams: int = Field(default=1000, ge=1)
    """Open event streams for each user."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"
    """With auto, text on a terminal and JSON Lines otherwise."""

    @property
    def base_url(self) -> str:
        """What links begin with. It has no trailing slash."""
        host = "localhost" if self.host in ("0.0.0.0", "::") else self.host
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @field_validator("public_url")
    @classmethod
    def _origin(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
            raise ValueError("give a scheme and a host with no path, like https://alerts.example")
        default_port = ":443" if parts.scheme == "https" else ":80"
        host, colon, port = parts.netloc.lower().removesuffix(default_port).partition(":")
        # Mail headers carry it, and browsers give their origin, in ASCII.
        return f"{parts.scheme}://{ascii_host(host)}{colon}{port}"

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _any_case(cls, choice: object) -> object:
        return choice.lower() if isinstance(choice, str) else choice
