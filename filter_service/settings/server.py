"""Settings of the server."""

from pydantic import BaseModel


class ServerSettings(BaseModel):
    pass
