"""Settings of notifications."""

from pydantic import BaseModel


class DeliverySettings(BaseModel):
    pass
