import json

import pytest

from ebbwatch.models.errors import InputError
from tests.support.runs import results_of

RENTALS = "customer_id,date,amount,status\n" + "".join(f"{id_},2024-04-05,3,paid\n" for id_ in "abcde")
ACCOUNTS = """Customer ID;Date;Status;Previous ID;Service;Region;Tariff
a;20.01.2024;;;;north;basic
a;13.02.2024;;;;south;
b;20.04.2024;Terminated;;;;
c;20.04.2024;excluded;;;;
e;20.04.2024;activated;d;;;
a;20.04.2024;terminated;;prepaid;;
a;20.05.2024;terminated;;;;
a;soon;terminated;;;;
a;20.04.2024;terminated
"""


def test_run_follows_the_accounts_through_the_as_of_day(save, tmp_path):
    files = ["--rentals", save(RENTALS), "--accounts", save(ACCOUNTS), "--where", "status = 'paid'"]
    results = results_of(tmp_path / "out", "run", *files, "--no-risk", "--as-of", "2024-04-30")
    assert results.table("profiles.csv").sort("subscriber_id").select("status", "Region", "Tariff").rows() == [
        ("active", "south", "basic"),
        ("terminated", None, None),
        ("switched", None, None),
        ("active", None, None),
    ]
    assert results.table("rejected.csv")["line"].to_list() == ["9", "10"]
    assert "Accounts: 9 rows read, 2 rejected, 1 after the as-of day" in results.summary


def test_load_gets_each_good_row_as_a_record(read):
    first, second, *_, switch, _, _ = read(ACCOUNTS, service="accounts").records
    assert first == {"subscriber_id": "a", "time": "2024-01-20", "attributes": {"Region": "north", "Tariff": "basic"}}
    assert second["attributes"] == {"Region": "south"}
    assert switch == {"subscriber_id": "e", "time": "2024-04-20", "status": "activated", "previous_id": "d"}


def test_a_source_that_sets_attributes_keeps_no_others(read, save):
    path = save(json.dumps({"line": {"msisdn": "05550000001", "zone": "n"}, "time": "2024-01-05", "name": "A"}))
    source = {"name": "crm", "service": "accounts", "files": path, "set": {"attributes.region": "UPPER(line.zone)"}}
    [record] = read(service="accounts", source=[source], ids="phone:TR").records
    assert record == {"subscriber_id": "+905550000001", "time": "2024-01-05", "attributes": {"region": "N"}}


def test_statuses_in_other_words_are_asked_about(answered):
    text = "msisdn,date,account_status,zone\n7,2024-01-05,Active,n\n8,2024-01-05,ported out,n\n9,2024-01-05,excluded,n"
    assert answered(text, service="accounts")["status"] == [None, "terminated", "excluded"]


def test_an_account_under_another_spelling_of_its_number_is_asked_about(save, tmp_path):
    files = ["--usage", save("msisdn,date\n905550000001,2024-01-05"), "--accounts"]
    with pytest.raises(InputError, match="--ids phone:TR"):
        results_of(tmp_path / "out", "run", *files, save("msisdn,date,status\n+905550000001,2024-01-05,terminated"))


def test_a_json_file_holds_attributes_as_a_topic_does(read):
    line = '{"subscriber_id": 7, "time": "2024-01-05", "attributes": {%s}}\n'
    records = read(line % '"zone": "n"' * 1200 + line % '"zone": null, "late": 1', service="accounts").records
    assert (records[0]["attributes"], records[-1]["attributes"]) == ({"zone": "n"}, {"zone": "", "late": "1"})
