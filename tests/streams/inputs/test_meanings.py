"""A file is read in the only way that it can be meant, or the reader asks, and the option that it prints works."""

import pytest

from ebbwatch.models.errors import InputError


def table(header, *rows):
    """Rows of subscriber 7, a day apart, with these further columns."""
    lines = (f"7,2024-01-{day:02},{row}" for day, row in enumerate(rows, 1))
    return "\n".join([f"msisdn,date,{header}", *lines])


PRICES_READ = {
    "a unit price": (table("Qty,Unit Price (EUR)", "3,1.1", ",2"), [3.3, 2]),
    "a unit price and its total": (table("quantity,price_each,line_total", "3,2,6"), [6]),
    "price is the row's total": (table("quantity,price,total", "3,2,9"), [2]),
    "an amount is the row's total": (table("quantity,amount", "3,2"), [2]),
    "an amount beside its fee and tax": (table("amount,fee,tax_amount,discount", "10,1,2,3"), [10]),
    "a price for each ticket": (table("tickets,price_per_ticket", "3,4"), [12]),
    "a date of return": (table("price,return_date", "1,2024-02-01", "2,"), [1, 2]),
    "a lone total": (table("order_total", "12"), [12]),
    "statuses that all mean success": (table("price,status", "1,Paid", "2,completed", "3,"), [1, 2, 3]),
    "one status": (table("price,status", "1,A", "2,A"), [1, 2]),
    "one currency": (table("price,currency", "1,usd", "2,USD"), [1, 2]),
    "a price in one of the currencies": (table("amount_usd,currency", "1,JPY", "2,USD"), [1, 2]),
    "one currency in two signs": (table("price", "€1", "2 EUR"), [1, 2]),
    "flags that are never raised": (table("price,is_test,cancelled_at,Amount Refunded", "1,false,,0.00"), [1]),
    "the account's status": (table("price,account_status", "1,active", "2,cancelled"), [1, 2]),
    "a state of the union": (table("price,state,type", "1,IN,movie", "2,MT,series"), [1, 2]),
    "a state that is like a status": (table("price,state", "1,OK", "2,OK", "3,NY"), [1, 2, 3]),
    "the customer's standing": (table("price,loyalty_status,variant", "1,gold,test", "2,silver,test"), [1, 2]),
    "a category like a failure": (table("price,category", "1,Golf cart", "2,Test prep", "3,Books"), [1, 2, 3]),
    "a fee beside a total that is no money": (table("fee,total_minutes,price_tier", "3,90,1"), [3]),
    "a fee beside ids, words and smaller numbers": (table("fee,sku,store_id,film,stars", "6,901,77,Up 2,4"), [6]),
    "a unit price and a count": (table("unit_price,num_sold", "2,3"), [6]),
    "a title like a status": (table("price,film", "1,Cancelled", "2,Heat", "3,Up"), [1, 2, 3]),
    "refunds with negative prices": (table("price,type", "1,sale", "-2,refund"), [1, -2]),
    "returned units": (table("qty,unit_price", "-3,2"), [-6]),
    "a repeated row": (table("txn_id,price", "t,1", "t,1"), [1, 1]),
    "lines with their own totals": (table("order_id,total", "1,3", "1,4"), [3, 4]),
}


@pytest.mark.parametrize("case", PRICES_READ)
def test_a_price_with_one_meaning_is_read_without_a_question(read, case):
    text, prices = PRICES_READ[case]
    assert read(text)["price"] == prices


PRICES_ASKED = {
    "returned goods": (table("price,is_returned", "1,no", "2,yes"), [1]),
    "a stage": (table("price,stage", "1,won", "2,won", "3,lost"), [1, 2]),
    "failed orders": (table("price,Order Status", "1,shipped", "2,Cancelled", "3,", "4,on hold"), [1, 3, 4]),
    "a status in codes": (table("price,result_code", "1,0", "2,0", "3,51"), [1, 2]),
    "a status in another language": (table("price,status", "1,bezahlt", "2,bezahlt", "3,storniert"), [1, 2]),
    "a status under any header": (table("price,durum", "1,SUCCESS", "2,FAILED"), [1]),
    "a status with a quote": (table("price,order", "1,ok", "2,didn't fail$", "3,ok"), [1, 3]),
    "refunds with positive prices": (table("price,type", "1,sale", "2,refund"), [1, -2]),
    "a state of the order": (table("price,state", "1,complete", "2,complete", "3,expired"), [1, 2]),
    "the status of a customer's payment": (table("price,customer_payment_status", "1,paid", "2,failed"), [1]),
    "a flag for void": (table("price,is_void", "1,0", "2,1"), [1]),
    "a total in other words beside a fee": (table("fee,total_incl_vat", "1,12"), [12]),
    "a price for each seat": (table("ticket_price,seats", "2,3"), [6]),
    "a flag": (table("price,isRefund", "1,0", "2,1"), [1]),
    "a date of cancelling": (table("price,cancelled_at", "1,", "2,2024-02-01"), [1]),
    "a flag of success": (table("amount,paid", "1,true", "2,false"), [1]),
    "currencies": (table("price,ccy", "1,EUR", "200,JPY", "3,eur"), [1, 3]),
    "currencies under any header": (table("price,waehrung", "1,EUR", "200,CHF", "3,EUR"), [1, 3]),
    "currency signs": (table("price", "$1", "¥200", "$3"), [1, 3]),
    "a reason for declining": (table("price,decline_reason", "1,", "2,no funds"), [1]),
    "rows that are only views": (table("price,event_type", "1,view", "2,purchase", "3,cart"), [2]),
    "cents": (table("amount_cents", "199"), [1.99]),
    "cents in brackets": (table("Price (pence)", "199"), [1.99]),
    "several sums": (table("subtotal,tax,total", "10,2,12"), [12]),
    "a total in another language beside a fee": (table("fee,Betrag", "1,12", "1,9.50"), [12, 9.5]),
    "a total beside a fee": (table("fee,total", "1,12"), [12]),
    "a cost beside a quantity": (table("cost,qty", "2,3"), [6]),
    "a total that is not the product": (table("qty,unit_price,total", "2,3,5"), [5]),
    "a total on the first line": (table("invoice_no,total", "1,30", "1,", "2,10"), [30, 10]),
}


@pytest.mark.parametrize("case", PRICES_ASKED)
@pytest.mark.usefixtures("small_chunks")
def test_the_option_that_a_question_prints_gives_the_right_prices(answered, case):
    text, prices = PRICES_ASKED[case]
    result = answered(text)
    assert result.pasted and result["price"] == prices
    assert answered(text, choice=-1).records


def test_an_orders_total_on_each_of_its_lines_counts_once(answered):
    assert answered(table("order_id,sku,order_total", "A,x,30", "A,y,30", "B,x,9"))["event_id"] == ["A", "A", "B"]


def test_an_orders_lines_need_not_be_neighbours(answered):
    assert answered(table("order_id,sku,order_total", "A,x,30", "B,x,9", "A,y,30"))["event_id"] == ["A", "B", "A"]


def test_lines_of_one_price_are_told_apart_by_their_product(answered):
    assert len(set(answered(table("transaction_id,product_name,price", "t,x,3", "t,y,3"))["event_id"])) == 2


def test_a_tombstone_in_a_file_of_changes_is_no_reject(read):
    result = read('{"op": "c", "ts_ms": 1, "after": {"id": 1, "msisdn": 7, "date": "2024-01-05"}}\nnull\n')
    assert len(result.records) == 1 and not result.causes


def test_a_flattened_change_takes_its_row_back(answered):
    result = answered(table("id,price,__deleted,__source_ts_ms", "r,3,false,1000", "r,3,true,2000"))
    assert result["event_id"] == ["r", "r"] and result["revision"] == [1000, 2000] and result.records[1]["void"]


def test_lines_that_share_a_transaction_all_count_however_far_apart(answered, small_chunks):
    result = answered(table("transaction_id,sku,price", "t,x,3", *(f"u{n},x,3" for n in range(20)), "t,y,3"))
    assert result.pasted == "--ignore transaction_id" and len(set(result["event_id"])) == 22


def test_rows_that_an_update_time_tells_apart_are_revisions(answered):
    result = answered(table("rental_id,price,updated_at", "r,9,13.01.2024 10:00", "r,3,14.01.2024 10:00"))
    assert result["revision"] == [1705140000000, 1705226400000]


def test_currencies_may_differ_between_files(answered):
    assert answered(table("price,currency", "1,USD", "2,USD"), table("price,currency", "300,JPY"))["price"] == [1, 2]


def roles(result):
    """What each event is to the churn definition and to LRFMP."""
    used = (each.get("direction") != "in" and each.get("quantity", 1) > 0 for each in result.records)
    pairs = zip(result.records, used, strict=True)
    return [each["amount"] if each.get("kind") == "recharge" else use for each, use in pairs]


USAGE_READ = {
    "deposits": (table("deposit_amount", "10"), [10]),
    "top-ups by their header": (table("TopUp Value", "10", "20"), [10, 20]),
    "top-ups in a column of their own": (table("kind,charge,recharge_amount", "call,2,0", "recharge,0,9"), [True, 9]),
    "reloads": (table("reload_amount", "10"), [10]),
    "charges": (table("charge", "0.5"), [True]),
    "an amount beside a duration": (table("amount,duration_sec", "0.5,60", "0,0"), [True, False]),
    "durations": (table("kind,call_duration", "call,0", "sms,0", "data,0", "call,1:05"), [False, True, True, True]),
    "durations in words": (table("duration", "1m 5s", "0 days 00:00:00", "PT2M", "0s"), [True, False, True, False]),
    "billed seconds": (table("duration,billsec", "25,0", "70,61"), [False, True]),
    "billed seconds in other words": (table("duration,chargeable_secs", "25,0", "70,61"), [False, True]),
    "a log of clicks": (table("event,page_reloads", "click,0", "view,2"), [True, True]),
    "an access point and a country": (table("duration,apn,payment_country", "9,internet,IN"), [True]),
    "the radio network": (table("duration,technology", "9,4G", "9,LTE"), [True, True]),
    "the tariff's name": (table("duration,tariff", "9,Data Max", "9,Text 100"), [True, True]),
    "a state that is like a direction": (table("duration,state", "9,IN", "9,MT"), [True, True]),
    "a measure for each kind": (
        table("kind,duration,bytes", "call,9,0", "call,0,0", "data,0,5", "data,9,0", "sms,0,0"),
        [True, False, True, False, True],
    ),
    "bytes both ways": (table("bytes_up,bytes_down", "0,0", "0,9", ",3"), [False, True, True]),
    "volumes": (table("kind,volume", "data,1.5 GiB", "data,0B"), [True, False]),
    "directions": (table("direction", "MTC", "Outbound", "I", "terminating"), [False, True, False, False]),
    "failed calls that have no duration": (table("duration,status", "0,BUSY", "9,ANSWERED"), [False, True]),
    "call types that say no direction": (table("duration,call_type", "9,local", "9,in network"), [True, True]),
}


@pytest.mark.parametrize("case", USAGE_READ)
def test_usage_with_one_meaning_is_read_without_a_question(read, case):
    text, expected = USAGE_READ[case]
    assert roles(read(text, service="usage")) == expected


USAGE_ASKED = {
    "calls by their SIP code": (table("duration,sip_code", "9,200", "8,200", "25,486"), [True, True]),
    "a direction in one letter": (table("kind,io", "call,O", "call,I"), [True, False]),
    "money alone": (table("value,channel", "10,atm"), [10]),
    "money, some of it sent by text": (table("amount,channel", "10,atm", "20,sms", "5,app"), [10, 20, 5]),
    "a flag for sent": (table("kind,is_outgoing", "call,true", "call,false"), [True, False]),
    "calls that were not connected": (table("duration,connected", "9,1", "25,0"), [True]),
    "top-ups beside usage": (table("duration,topup_amount", "60,0", "0,5"), [True, 5]),
    "a kind under another header": (table("amount,transaction_type", "1,Voice", "9,TOP-UP"), [True, 9]),
    "a few rows in other words": (table("kind,amount", "call,1", "sms,1", "Refill,9"), [True, True, 9]),
    "a service that has no duration": (table("service,duration", "voice,0", "sms,0"), [False, True]),
    "received calls": (table("kind,leg", "call,MO", "call,MT"), [True, False]),
    "received kinds": (table("type", "Outgoing call", "Incoming call", "SMS-MT"), [True, False, False]),
    "a flag for received": (table("kind,is_incoming", "call,0", "call,1"), [True, False]),
    "directions in letters": (table("kind,in_out", "call,O", "call,I"), [True, False]),
    "call types in codes": (table("kind,call_type", "call,1", "call,2"), [True, False]),
    "calls with no time of answer": (table("duration,answer_time", "9,10:00", "25,"), [True]),
    "credit": (table("credit,balance", "10,15"), [10]),
    "top-ups by their means": (table("type,amount", "voucher,10", "online,20"), [10, 20]),
    "calls that rang": (table("duration,disposition", "9,ANSWERED", "25,NO ANSWER"), [True]),
    "failed top-ups": (table("recharge_amount,status", "9,OK", "25,REVERSED"), [9]),
}


@pytest.mark.parametrize("case", USAGE_ASKED)
def test_the_option_that_a_question_prints_gives_the_right_usage(answered, case):
    text, expected = USAGE_ASKED[case]
    result = answered(text, service="usage")
    assert result.pasted and roles(result) == expected


@pytest.mark.parametrize(("choice", "expected"), [(0, [9, True]), (1, [True, True])])
def test_an_answer_about_one_file_leaves_the_others_as_they_were(answered, choice, expected):
    result = answered(table("amount", "9"), table("type", "sms"), service="usage", choice=choice)
    assert roles(result) == expected and result["kind"][1] == "sms"


def people(header, *ids):
    return "\n".join([f"{header},date", *(f"{id_},2024-01-05" for id_ in ids)])


@pytest.mark.parametrize(
    ("text", "merged"),
    [
        (people("phone", "07400 123456", "+44 7400 123456"), "+447400123456"),
        (people("msisdn", "2348031234567", "08031234567"), "+2348031234567"),
        (people("subscriber_id", "+905550000001", "905550000001"), "+905550000001"),
        (people("subscriber_id", "905550000001", "05550000001"), "+905550000001"),
        (people("customer", "0555 000 00 01", "905550000001"), "+905550000001"),
        (people("phone", "(415) 555-0100", "415-555-0100"), "4155550100"),
        (people("msisdn", "tel:+905550000001", "+905550000001"), "+905550000001"),
        (people("email", "Ann@example.com", "ann@example.com"), "ann@example.com"),
        (people("customer", "ab1", "AB1"), "ab1"),
    ],
)
def test_one_person_in_two_spellings_is_asked_about(answered, text, merged):
    assert answered(text)["subscriber_id"] == [merged] * 2
    assert len(set(answered(text, choice=1)["subscriber_id"])) == 2


@pytest.mark.parametrize(
    "text",
    [
        people("msisdn", "905550000001", "4915500000011", "112"),
        people("customer_id", "100000001", "1100000001", "007", "7"),
        people("subscriber_id", "ab", "AB"),
        people("subscriber_id", "0001234567", "10001234567", "05550000001", "905550000002"),
    ],
)
def test_different_people_raise_no_question(read, text):
    assert len(set(ids := read(text)["subscriber_id"])) == len(ids)


def test_a_slash_between_genres_is_asked_about_unless_they_are_listed_another_way(read, answered):
    text = table("genre", "Comedy/Drama", "N/A")
    assert [answered(text, choice=choice)["genres"][0] for choice in (0, 1)] == [["Comedy", "Drama"], ["Comedy/Drama"]]
    assert read(table("genre", "Sci-Fi/Fantasy|War", "N/A"))["genres"][0] == ["Sci-Fi/Fantasy", "War"]


def test_a_null_is_no_subscriber_however_many_there_are(read):
    result = read(people("customer_id", "NULL", "\\N", "None", "#N/A", "Guest", "nan", "NaN", "0", "NA"))
    assert result["subscriber_id"] == ["0", "NA"] and set(result.causes.values()) == {"subscriber_id is missing"}


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("msisdn,date,time\n7,2024-01-05,41500\n7,2024-01-06,235959", ["2024-01-05", "2024-01-06"]),
        ("msisdn,date\n7,15-JAN-24\n7,15-MRZ-24\n7,15-APR-24", ["2024-01-15", "2024-03-15", "2024-04-15"]),
        ("msisdn,date\n7,5 févr. 2024\n7,5 août 2024 10:30", ["2024-02-05", "2024-08-05"]),
        ("msisdn,date\n7,5 de enero de 2024\n7,05-ABR-24", ["2024-01-05", "2024-04-05"]),
        ("msisdn,date\n7,5 Şubat 2024\n7,5 Mar 2024\n7,5 May 2024", ["2024-02-05", "2024-03-05", "2024-05-05"]),
        ('{"msisdn": 7, "date": 19727}', ["2024-01-05"]),
        ("7;31.01.2024;3,50\n8;01.02.2024;4", ["2024-01-31", "2024-02-01"]),
        ("msisdn,tarih\n7,2024-01-05", ["2024-01-05"]),
    ],
)
def test_the_option_that_a_question_prints_gives_the_right_days(answered, text, days):
    result = answered(text, timezone="America/New_York")
    assert result.pasted and result.days == days


def test_a_header_that_says_utc_is_believed(read):
    text = "msisdn,Created (UTC)\n7,2024-01-31 23:30\n7,2024-01-31T23:30:00+03:00\n7,2024-01-31"
    assert read(text, timezone="Europe/Istanbul").days == ["2024-02-01", "2024-01-31", "2024-01-31"]


def test_a_mistyped_month_is_one_rejected_row(read):
    assert list(read("msisdn,date\n7,15-JAN-24\n7,15-XYZ-24\n7,15-FEB-24").causes) == [3]


def test_months_of_totals_in_another_language_are_asked_about(answered):
    result = answered("msisdn,month,calls,sms\n7,Apr 2024,1,0\n7,Mai 2024,1,0\n7,Dez 2024,1,0", service="usage")
    assert set(result.days) == {"2024-04-30", "2024-05-31", "2024-12-31"}


def test_no_row_is_lost_to_a_where_in_silence(read):
    with pytest.raises(InputError, match="where leaves no row"):
        read(table("status", "paid"), where=["status = 'Paid'"])


@pytest.mark.parametrize("header", ["airtime", "credit_added", "Total"])
def test_a_lone_column_that_may_hold_top_ups_is_asked_about(read, header):
    with pytest.raises(InputError, match="may be top-ups or usage"):
        read(table(header, "10", "5"), service="usage")
