"""The two requests that aiokafka lacks, written from Kafka's protocol guide."""

from io import BytesIO
from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import (
    AbstractType,
    Array,
    Boolean,
    CompactArray,
    CompactString,
    Int8,
    Int16,
    Int32,
    Schema,
    String,
    TaggedFields,
)

TOPIC_RESOURCE = 2

_SET = 0
_NAME, _NODES, _TAGS = CompactString(), CompactArray(Int32), ("tags", TaggedFields)


class _Uuid(AbstractType[bytes]):
    @classmethod
    def encode(cls, value: bytes) -> bytes:
        return value

    @classmethod
    def decode(cls, data: BytesIO) -> bytes:
        return data.read(16)


class _MetadataResponseV10(Response):
    API_KEY, API_VERSION = 3, 10
    _PARTITIONS = CompactArray(
        *(("error_code", Int16), ("partition", Int32), ("leader", Int32), ("leader_epoch", Int32)),
        *(("replicas", _NODES), ("isr", _NODES), ("offline_replicas", _NODES), _TAGS),
    )
    _TOPICS = CompactArray(
        *(("error_code", Int16), ("topic", _NAME), ("topic_id", _Uuid), ("is_internal", Boolean)),
        *(("partitions", _PARTITIONS), ("authorized_operations", Int32), _TAGS),
    )
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", CompactArray(("node_id", Int32), ("host", _NAME), ("port", Int32), ("rack", _NAME), _TAGS)),
        ("cluster_id", _NAME),
        ("controller_id", Int32),
        ("topics", _TOPICS),
        ("cluster_authorized_operations", Int32),
        _TAGS,
    )


class _MetadataRequestV10(RequestStruct):
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 3, 10, True, _MetadataResponseV10
    SCHEMA = Schema(
        ("topics", CompactArray(("topic_id", _Uuid), ("topic", _NAME), _TAGS)),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
        _TAGS,
    )


class DescribeTopicsRequest(Request[MetadataRequest_v4 | _MetadataRequestV10]):
    """A Metadata request that never creates a topic. From Kafka 2.8 on, the answer has each topic's id."""

    API_KEY = 3

    def __init__(self, topics: list[str]) -> None:
        self._topics = topics

    def build(self, version: Any) -> Any:
        if version is MetadataRequest_v4:
            return version(self._topics, False)
        return version([(bytes(16), topic, {}) for topic in self._topics], False, False, False, {})


class _IncrementalAlterConfigsResponse(Response):
    API_KEY, API_VERSION = 44, 0
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("resources", Array(("error_code", Int16), ("error_message", String()), ("type", Int8), ("name", String()))),
    )


class _IncrementalAlterConfigsRequest(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 44, 0, _IncrementalAlterConfigsResponse
    _CONFIGS = Array(("name", String()), ("operation", Int8), ("value", String()))
    SCHEMA = Schema(
        ("resources", Array(("type", Int8), ("name", String()), ("configs", _CONFIGS))), ("validate_only", Boolean)
    )


class SetTopicConfigRequest(Request[_IncrementalAlterConfigsRequest]):
    """Changes one setting, and leaves the topic's others as they are."""

    API_KEY = 44

    def __init__(self, topic: str, name: str, value: str) -> None:
        self._resources = [(TOPIC_RESOURCE, topic, [(name, _SET, value)])]

    def build(self, version: Any) -> Any:
        return version(self._resources, False)
