import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs.id_lists import read_ids


@pytest.mark.parametrize(
    "text",
    [
        "007\n8\n",
        "007\r8\r",
        "Opted out, May\n\nCustomer ID;when\n007;x\n8;y\n",
        "\ufeff007\r\n\r\n 8 ",
        "\nsubscriber_id\n007\n8",
        'name,Subscriber_ID\n"A, B",007\nC,"8"\nD,\n',
        "\ufeffsubscriber_id\tname\n007\tA\n8\tB\n",
    ],
)
def test_ids_stay_text_with_or_without_a_header(tmp_path, text):
    (path := tmp_path / "ids").write_bytes(text.encode())
    assert read_ids(path).to_list() == ["007", "8"]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"7\n1.03293E+19\n",
        b"name;number\nA;007\n",
        b"007\n8,9\n",
        b"msisdn\n007\n\xff",
    ],
)
def test_a_file_whose_ids_are_in_doubt_is_refused(tmp_path, content):
    (path := tmp_path / "ids").write_bytes(content)
    with pytest.raises(InputError, match=r"ids|empty|UTF-8"):
        read_ids(path)


def test_whole_numbers_saved_as_floats_are_their_digits(tmp_path):
    (path := tmp_path / "ids").write_text("CustomerID\n17850.0\n13047.0\n")
    assert read_ids(path).to_list() == ["17850", "13047"]
