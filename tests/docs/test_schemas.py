import json
import re

import pytest
from jsonschema import ValidationError

from ebbwatch.models.events.causes import Cause
from ebbwatch.models.messages import INPUTS, OUTPUTS
from ebbwatch.streams.store.topics import OUTPUT_NAMES, Topics
from tests.docs.schemas import schema_files
from tests.support.live import CHECKOUT
from tests.support.schemas import SCHEMAS, assert_valid

PAGE = (CHECKOUT / "docs" / "topics.md").read_text()


def examples_of(topic_name):
    return [json.loads(text) for text in re.findall(rf"```json {topic_name}\n(.*?)```", PAGE, re.DOTALL)]


def test_the_published_schemas_are_those_of_the_types():
    published = {path.name: path.read_text() for path in SCHEMAS.iterdir()}
    assert published == schema_files(), "run `python -m tests.docs.schemas docs/schemas`"


def test_every_output_topic_has_a_type():
    assert list(OUTPUTS) == OUTPUT_NAMES


@pytest.mark.parametrize("topic_name", [*INPUTS, *OUTPUTS])
def test_the_examples_in_the_docs_are_valid(topic_name):
    assert_valid(topic_name, examples_of(topic_name))


@pytest.mark.parametrize("fault", [{"month": "June"}, {"subscriber_id": 7}, {"type": "lost"}, {"colour": 1}])
def test_a_wrong_alert_is_not_valid(fault):
    with pytest.raises(ValidationError):
        assert_valid("churn-alerts", [examples_of("churn-alerts")[0] | fault])


def test_the_docs_name_every_topic_and_every_cause():
    topics = Topics("NAME")
    names = [
        *topics.control_table(),
        *topics.single(),
        *topics.public([]),
        *topics.sharded(),
        *(c.name.lower() for c in Cause if c),
    ]
    assert [name for name in names if f"`{name}`" not in PAGE] == []
