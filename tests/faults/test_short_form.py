import pytest

from tests.faults.__main__ import run_trial
from tests.faults.faults import FAULTS


@pytest.mark.servers
def test_one_fault_of_each_kind_loses_doubles_and_invents_nothing(tmp_path):
    checked = run_trial(tmp_path, len(FAULTS), seed=0, brokers=1)
    assert min(checked["alerts"], checked["retractions"], checked["segment_changes"]) > 0
