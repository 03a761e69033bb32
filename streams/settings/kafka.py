"""Settings for reaching a namespace on Kafka. The security settings follow librdkafka's names."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, SecretStr, field_validator
from pydantic_settings import NoDecode

from ebbwatch.models.options import FILE_ONLY
from ebbwatch.streams.settings.sources import TOPIC_PATTERN, listed

NAMESPACE_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
TopicNames = Annotated[list[Annotated[str, Field(pattern=TOPIC_PATTERN)]], NoDecode]


class KafkaOptions(BaseModel):
    broker: str = Field("127.0.0.1:9092", title="HOST:PORT", description="Brokers, separated by commas.")
    namespace: str = Field(
        "ebbwatch",
        title="NAME",
        pattern=NAMESPACE_PATTERN,
        description="The prefix of every topic, group and Redis key.",
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = Field(
        None,
        title="PROTOCOL",
        description="PLAINTEXT, SSL, SASL_SSL or SASL_PLAINTEXT. Default: TLS if any other security setting is given.",
    )
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field("PLAIN", description="How to log in.")
    sasl_username: str | None = Field(None, description="The login. Its password goes in EBBWATCH_SASL_PASSWORD.")
    sasl_password: Annotated[SecretStr | None, FILE_ONLY] = Field(None, description="The SASL password.")
    ssl_ca_location: Path | None = Field(None, description="PEM file of trusted authorities. Default: the system's.")
    ssl_certificate_location: Path | None = Field(None, description="PEM certificate, for mutual TLS.")
    ssl_key_location: Path | None = Field(None, description="PEM key, for mutual TLS.")
    ssl_key_password: Annotated[SecretStr | None, FILE_ONLY] = Field(None, description="The key's password.")

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.upper() if isinstance(value, str) else value

    @field_validator("broker")
    @classmethod
    def _addresses(cls, brokers: str) -> str:
        for address in brokers.split(","):
            host, _, port = address.strip().rpartition(":")
            if not host or "/" in host or "@" in host or not port.isdigit() or not 0 < int(port) < 65536:
                raise ValueError("give each broker as HOST:PORT, such as 127.0.0.1:9092")
        return brokers


class TopicOptions(BaseModel):
    """Stored with a namespace."""

    partitions: int | None = Field(
        None,
        ge=1,
        le=1024,
        description="Shards of a new namespace, and partitions of its topics. Default: 4.",
    )
    rentals_topic: TopicNames = Field(
        default_factory=list, title="TOPIC", description="Your own topic, read beside NAME.rentals. Repeatable."
    )
    usage_topic: TopicNames = Field(
        default_factory=list, title="TOPIC", description="Your own topic, read beside NAME.usage. Repeatable."
    )

    @field_validator("rentals_topic", "usage_topic", mode="before")
    @classmethod
    def _one_or_a_list(cls, given: Any) -> Any:
        """A variable holds one name, or a list in JSON."""
        return json.loads(given) if isinstance(given, str) and given.startswith("[") else listed(given)
