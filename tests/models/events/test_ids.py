import random

import phonenumbers
import pytest
from phonenumbers import PhoneNumberFormat, PhoneNumberType

from ebbwatch.models.events.ids import normalized_ids
from ebbwatch.models.events.text import Text
from ebbwatch.streams.settings.references import ReferenceOptions


def normalized(ids, form):
    return normalized_ids(Text.of(ids), form).to_list()


def test_every_countrys_mobile_numbers_have_one_spelling():
    chance = random.Random(0)
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        example = phonenumbers.example_number_for_type(region, PhoneNumberType.MOBILE)
        if example is None or example.national_number < 10**6:
            continue
        example.national_number += chance.randrange(1000) - example.national_number % 1000
        forms = (PhoneNumberFormat.E164, PhoneNumberFormat.INTERNATIONAL, PhoneNumberFormat.NATIONAL)
        spellings = [phonenumbers.format_number(example, form) for form in (*forms, PhoneNumberFormat.RFC3966)]
        spellings.append(spellings[0][1:])
        assert normalized(spellings, f"phone:{region}") == spellings[:1] * 5, region


def test_what_is_no_phone_number_stays_as_it_is():
    ids = ["", "007", "C-5550000001", "1-800-FLOWERS", "8990011234567890123", "+", "------", "+447700900123"]
    assert normalized(ids, "phone:TR") == ids
    assert normalized(["Ada@Example.org", "007"], "lower") == ["ada@example.org", "007"]


@pytest.mark.parametrize("form", ["phone", "phone:XX", "upper", "lower:TR"])
def test_an_unknown_form_is_refused(form):
    with pytest.raises(ValueError, match="phone:TR"):
        ReferenceOptions(ids=form)
