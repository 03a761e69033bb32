import pytest

from streams.worker.stagger import Stagger


def test_moments_asked_for_together_are_spaced_out_and_a_later_one_is_not_put_off():
    stagger = Stagger()
    assert [stagger.moment(now) for now in (7, 7, 7.01, 9)] == pytest.approx([7, 7.05, 7.1, 9])


def test_nobody_waits_long_however_many_ask():
    stagger = Stagger()
    assert max(stagger.moment(7) for _ in range(1000)) == 7.5
