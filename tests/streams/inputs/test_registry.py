import pytest

from ebbwatch.streams.inputs import registry
from ebbwatch.streams.inputs.registry import RegistryDown
from tests.support import debezium
from tests.support.decoding import accepted, causes_of, decode, decoder_of
from tests.support.registry import PASSWORD, USER, RegistryFront, answers_with, avro_values

FIELDS = [{"name": "subscriber_id", "type": "string"}, {"name": "time", "type": "string"}]
CALL = {"type": "record", "name": "Call", "fields": FIELDS}
[VALUE] = avro_values(1, CALL, [{"subscriber_id": "a", "time": "2024-01-05"}])


@pytest.fixture
def front(tmp_path):
    with RegistryFront(tmp_path, answers_with(CALL, debezium.AVRO_SCHEMA, "string")) as front:
        yield front


def test_only_the_registrys_own_verdict_rejects_a_record(front, monkeypatch):
    decoder = decoder_of(**front.settings)
    values = [
        VALUE,
        VALUE[:-1],
        b"\0\0\0\0\3\2a",
        b"\0\0\0\0\4" + VALUE[5:],
        {"subscriber_id": "b", "time": "20240105"},
    ]
    assert causes_of(decode(decoder, values)) == [None, "not_avro", "unknown_schema", "unknown_schema", None]
    front.answer = answers_with(CALL, CALL, CALL, CALL)
    monkeypatch.setattr(registry, "_ASK_AGAIN_SECONDS", 0)
    assert causes_of(decode(decoder, values[3:])) == [None, None]


def test_debeziums_avro_is_read_as_changes(front):
    sets = {"subscriber_id": "msisdn", "time": "millis", "kind": "'recharge'", "amount": "loose"}
    events = accepted(
        decode(decoder_of({"set": sets}, **front.settings), [b"\0\0\0\0\2" + each for each in debezium.AVRO])
    )
    assert events.records["money"][[0, -1]].tolist() == [10.5, 10.5]
    assert events.versions["void"].tolist() == [False] * 5 + [True, False] * 4 + [True]


@pytest.mark.parametrize(
    ("change", "answer", "message"),
    [
        ({"schema_registry_password": "wrong"}, None, "answers 401. Check schema_registry_username"),
        ({"schema_registry_ca_location": None}, None, "certificate"),
        ({}, (503, b""), "answers 503"),
        ({}, (302, b""), "answers 302"),
        ({}, (404, b"<html>"), "as a schema registry does"),
        ({}, (200, b"[]"), "as a schema registry does"),
    ],
)
def test_a_registry_that_gives_no_verdict_holds_the_records(front, change, answer, message):
    front.answer = (lambda _: answer) if answer else front.answer
    with pytest.raises(RegistryDown, match=message):
        decode(decoder_of(**front.settings | change), [VALUE])


def test_a_login_in_the_url_is_used_and_not_stored(front):
    url = front.url.replace("//", f"//{USER}:{PASSWORD.replace('/', '%2F')}@")
    decoder = decoder_of(schema_registry=url, schema_registry_ca_location=front.ca_location)
    assert (decoder.context.registry.url, causes_of(decode(decoder, [VALUE]))) == (front.url, [None])
