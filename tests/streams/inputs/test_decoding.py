import json

import pytest

import ebbwatch
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Kind, Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.catalogue import Catalogue, read_catalogue
from ebbwatch.streams.inputs.sample_check import check_columns
from tests.support import debezium
from tests.support.decoding import accepted, causes_of, decode, decoder_of

TOP_UPS = {
    "where": "type = 'TOPUP' AND result.code = 0",
    "set": {"subscriber_id": "who.msisdn", "time": "at", "kind": "'recharge'", "amount": "cents / 100.0"},
}


def top_up(**fields):
    return {"type": "TOPUP", "who": {"msisdn": 7}, "at": "2024-01-05", "cents": 250, "result": {"code": 0}} | fields


def test_each_record_is_taken_skipped_or_rejected_alone():
    values = [
        top_up(),
        top_up(result={"code": 5}, cents="n/a", who={"msisdn": [1]}),
        top_up(cents="lots"),
        b"{",
        None,
        top_up(who={"msisdn": [1]}),
        top_up(cents="1000"),
    ]
    decoded = decode(decoder_of(TOP_UPS), values)
    assert (causes_of(decoded), decoded.is_skipped.sum()) == (
        [None, None, "bad_expression", "not_json", None, "bad_id", None],
        2,
    )
    assert accepted(decoded).records["money"].tolist() == [2.5, 10]


def test_one_topic_feeds_several_sources_and_services():
    shared = {"subscriber_id": "who.msisdn", "time": "at"}
    calls = {"where": "type = 'CALL'", "set": shared | {"kind": "'call'"}}
    rentals = {"service": "vod", "where": "type = 'VOD'", "set": shared | {"price": "cents / 100"}}
    values = [top_up(type="CALL"), top_up(type="VOD"), top_up(), top_up(type="CALL", at="?"), top_up(type="CALL")]
    decoded = decode(decoder_of(TOP_UPS, calls, rentals), values)
    assert accepted(decoded).records["kind"].tolist() == [Kind.CALL, Kind.RECHARGE, Kind.CALL]
    assert accepted(decoded, Service.VOD).records["money"].tolist() == [2.5]


def test_field_and_kind_are_short_for_a_source():
    decoder = decoder_of(field=["subscriber_id=who.msisdn", "usage.time=at", "kind=type"], kind=["topup=recharge"])
    events = accepted(decode(decoder, [top_up()]))
    assert (events.subscribers.to_list(), events.records["kind"].tolist()) == (["7"], [Kind.RECHARGE])


@pytest.mark.parametrize(
    "time", [20241201100000, "20241201100000", "1 Dec 2024 10:00", 1733047200000000, "13/12/2024", "2024-12-01 10:00"]
)
def test_a_value_is_read_as_in_a_file(time, tmp_path):
    record = {"subscriber_id": "0555 000 00 01", "time": time, "kind": "recharge", "amount": "1.234,50 €"}
    (path := tmp_path / "usage.jsonl").write_text(json.dumps(record))
    [profile] = ebbwatch.run(usage=path, ids="phone:TR", as_of="2024-12-31", risk=False).profiles.to_dict("records")
    events = accepted(decode(decoder_of(ids="phone:TR"), [record]))
    found = events.subscribers.to_list()[0], 20088 - events.records["day"][0], events.records["money"][0]
    assert found == (profile["subscriber_id"], profile["recency"], profile["monetary"])


def test_a_date_with_two_readings_needs_the_sources_order():
    record = {"subscriber_id": "a", "time": "01/02/2024"}
    assert causes_of(decode(decoder_of({}), [record])) == ["bad_time"]
    assert accepted(decode(decoder_of({"date_order": "dmy"}), [record])).records["day"].tolist() == [19754]


def test_an_amount_alone_is_not_taken_for_usage():
    more = [{"amount": 10}, {"amount": 10, "quantity": 60}, {"amount": 10, "kind": "call"}, {"amount": 0}, {}]
    values = [{"subscriber_id": "a", "time": "2024-01-05", **fields} for fields in more]
    assert causes_of(decode(decoder_of(), values)) == ["no_kind", None, None, None, None]


def test_the_catalogue_gives_genres_to_rentals_that_carry_none(tmp_path):
    (path := tmp_path / "titles.csv").write_text("MovieID;Title;Genre\n007;A;Drama\n007;A;War\n8;B;Comedy\n")
    decoder = decoder_of(
        {"service": "vod", "set": {"content_id": "asset.id"}}, catalogue=Catalogue(read_catalogue(path))
    )
    more = [
        {"asset": {"id": "007"}},
        {"asset": {"id": 8}, "genres": ["Own"]},
        {"asset": {"id": 7}},
        {"asset": {"id": 8}},
    ]
    events = accepted(decode(decoder, [{"subscriber_id": "a", "time": "2024-01-05", **each} for each in more]), "vod")
    assert events.genre_lists.take(events.records["genres"]).to_list() == ["Drama|War", "Own", "", "Comedy"]


@pytest.mark.parametrize(
    ("source", "values", "message"),
    [
        (TOP_UPS, [json.dumps(top_up())], None),
        (TOP_UPS, ["not JSON"], None),
        (
            TOP_UPS | {"where": "result.cod = 0"},
            [json.dumps(top_up())],
            "no column 'result.cod'. Did you mean 'result.code'",
        ),
        (TOP_UPS | {"where": "undone IS NULL", "optional": ["undone"]}, [json.dumps(top_up())], None),
        ({}, [json.dumps(top_up())], "no column 'subscriber_id'"),
        ({"set": {"subscriber_id": "msisdn", "time": "before.day"}}, debezium.WITH_SCHEMA[:1], None),
        ({}, [b"\0\0\0\0\1" + debezium.AVRO[0]], "--schema-registry"),
    ],
)
def test_a_source_is_checked_against_its_topics_records(source, values, message):
    [reader] = decoder_of(source).sources
    if message:
        with pytest.raises(InputError, match=message):
            check_columns(reader, Text.of(values))
    else:
        check_columns(reader, Text.of(values))


def test_account_records_reach_their_services_with_their_attributes():
    sets = {"subscriber_id": "line", "previous_id": "was", "attributes.region": "UPPER(area)"}
    more = [
        {"was": "05550000002", "area": "north", "attributes": {"consent": True, "region": "x", "tariff": None}},
        {"status": "terminated", "service": "vod"},
        {"attributes": {"": 1}},
    ]
    values = [{"line": "905550000001", "time": "20240105100000", **each} for each in more]
    decoded = decode(decoder_of({"service": "accounts", "set": sets}, ids="phone:TR"), values)
    assert causes_of(decoded) == [None, None, "bad_attributes"]
    events = accepted(decoded)
    assert events.subscribers.to_list()[:2] == ["+905550000001", "+905550000002"]
    assert events.genre_lists.take(events.records["genres"][2:]).to_list() == [
        "consent\ntrue",
        "tariff\n",
        "region\nNORTH",
    ]
    assert accepted(decoded, Service.VOD).records["kind"][-1] == Kind.TERMINATED
