"""Settings of the Kafka worker."""

from pydantic import BaseModel


class KafkaSettings(BaseModel):
    pass
