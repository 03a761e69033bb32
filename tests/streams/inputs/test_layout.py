import pytest

from ebbwatch.models.errors import InputError


@pytest.mark.parametrize(
    "header",
    [
        "customer_id,date,amount",
        "CustomerID,InvoiceDate,UnitPrice",
        "MSISDN, Timestamp ,Price (EUR)",
        "Subscriber Id,TIME,price",
    ],
)
def test_usual_headers_are_known_in_any_case_and_spacing(read, header):
    result = read(f"{header}\n7,2024-01-05,2.5\n")
    assert (result["subscriber_id"], result.days, result["price"]) == (["7"], ["2024-01-05"], [2.5])


def test_the_note_says_which_column_was_taken_for_what(read):
    [note] = read("msisdn,time,shop\n7,2024-01-05,x\n").reader.notes
    assert note.endswith(": 'msisdn' as subscriber_id, time; not read: 'shop'")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("customer_id,msisdn,date", "'customer_id' and 'msisdn' could each be subscriber_id"),
        ("msisdn,date,timestamp", "'date' and 'timestamp' could each be time"),
        ("msisdn,time,time", "could each be time"),
        ("abonné,date,x", "no column for subscriber_id"),
    ],
)
def test_two_candidates_or_none_is_a_message_that_lists_the_headers(read, header, message):
    with pytest.raises(InputError, match=f"{message}.*Headers found: '{header[:6]}.*--column"):
        read(f"{header}\n7,2024-01-05,2024-01-06\n")


def test_a_given_column_comes_first_and_the_fields_own_name_next(read):
    text = "subscriber_id,msisdn,time,price,Net Value\n1,2,2024-01-05,3,4\n"
    assert read(text)["subscriber_id"] == ["1"]
    result = read(text, column=["subscriber_id=msisdn", "price=net_value"])
    assert (result["subscriber_id"], result["price"]) == (["2"], [4])
    assert read(text, column=["price="])["price"] == [None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": ["price=amuont"]}, "names no column"),
        ({"column": ["prize=amount"]}, "no such field"),
        ({"kind": ["voice=talk"]}, "the kinds are"),
    ],
)
def test_a_slip_in_an_option_is_not_ignored(read, options, message):
    with pytest.raises(InputError, match=message):
        read("msisdn,date,amount\n7,2024-01-05,2\n", **options)


def test_a_date_beside_a_time_of_day_is_one_time(read):
    assert read("msisdn,date,time\n7,31/01/2024,11:59 PM\n")["time"] == ["2024-01-31T23:59:00"]


def test_an_operators_kinds_need_mapping(read):
    text = "msisdn,date,type,direction\n7,2024-01-05,Voice,incoming\n7,2024-01-05,topup,\n"
    with pytest.raises(InputError, match=r"kind is unknown.*--kind"):
        read(text, service="usage")
    result = read(text, service="usage", kind=["voice=call", "TOPUP=recharge"])
    assert (result["kind"], result["direction"]) == (["call", "recharge"], ["in", None])


def test_a_json_field_that_first_appears_late_is_read(read):
    line = '{"subscriber_id": 7, "time": "2024-01-05"%s}\n'
    assert read(line % "" * 2000 + line % ', "price": 3, "platform": "tv"').records[-1].keys() >= {
        "price",
        "platform",
    }


def test_a_column_given_for_one_service_takes_nothing_from_the_other(read):
    text = "subscriber_id,time,kind,amount\n7,2024-01-05,recharge,5\n"
    result = read(text, service="usage", column=["price=amount", "platform=kind", "genres=absent"])
    assert (result["kind"], result["amount"]) == (["recharge"], [5])


def test_either_word_for_money_names_its_column(read):
    assert read("msisdn,date,net\n7,2024-01-05,2\n", column=["amount=net"])["price"] == [2]


def test_a_fields_exact_name_comes_before_the_same_with_a_unit(read):
    assert read("msisdn,date,price_usd,price\n7,2024-01-05,2,3\n")["price"] == [3]
