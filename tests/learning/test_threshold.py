import random
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binomtest

from sai.cascade.threshold import (
    ASSURANCE,
    FIRST_ASSURANCE,
    Evidence,
    Trial,
    interval,
    keeps_budget,
    lowest_safe,
    overspends,
    verdicts_needed,
)
from sai.errors import SaiError


def trials(right, wrong=0, confidence=0.99):
    return [Trial(confidence, "a", "b")] * wrong + [Trial(confidence, "a", "a")] * right


@given(st.integers(1, 2000), st.floats(0, 1), st.floats(0.001, 0.999))
def test_the_bound_is_clopper_pearson(accepted, share, budget):
    wrong = min(int(accepted * share * budget * 1.2), accepted - 1)
    bound = beta.ppf(ASSURANCE, wrong + 1, accepted - wrong)
    kept = keeps_budget(accepted, wrong, budget, trials=2000)
    is_long = (1 - budget) ** accepted <= 1 - FIRST_ASSURANCE
    assert kept == (bound <= budget and is_long) or abs(bound - budget) < 1e-9


@given(st.integers(1, 500), st.floats(0, 1))
def test_intervals_are_wilsons(total, share):
    hits = round(total * share)
    expected = binomtest(hits, total).proportion_ci(method="wilson")
    assert interval(hits, total) == pytest.approx(expected, abs=1e-4)


def test_no_data_says_nothing():
    assert interval(0, 0) == (0, 1)
    assert lowest_safe([], 0.05) is None


@pytest.mark.parametrize("wrong", [0, 1, 3])
def test_it_names_exactly_the_verdicts_that_are_missing(wrong):
    have = trials(10, wrong)
    missing = verdicts_needed(have, 0.05) if not wrong else None
    first = next(n for n in range(300) if lowest_safe(have + trials(n), 0.05))
    assert verdicts_needed(have, 0.05) <= first
    assert missing in (None, first)


def test_a_short_record_must_be_cleaner():
    assert lowest_safe(trials(44), 0.05) is None
    assert lowest_safe(trials(0, 220, 0.1) + trials(44), 0.05) is None
    assert lowest_safe(trials(0, 220, 0.1) + trials(45), 0.05) == 0.99
    assert lowest_safe(trials(60, 1), 0.05) is None
    assert lowest_safe(trials(0, 220, 0.1) + trials(60, 1), 0.05) == 0.99


def test_tied_confidences_stand_or_fall_together():
    assert lowest_safe(trials(100, 30), 0.05) is None


def test_the_threshold_stops_above_the_mistakes():
    assert lowest_safe(trials(20, 20, 0.6) + trials(100, 0, 0.9), 0.05) == 0.9


def test_recent_mistakes_overrule_a_long_good_record():
    assert lowest_safe(trials(1900) + trials(0, 1), 0.05)
    assert lowest_safe(trials(1900) + trials(0, 8), 0.05) is None


def test_one_mistake_is_no_alarm_but_two_in_a_row_are():
    assert not overspends(trials(0, 1), 0.9, 0.05)
    assert overspends(trials(0, 2), 0.9, 0.05)
    assert not overspends(trials(95, 5)[::-1][::5], 0.9, 0.05)


@pytest.mark.parametrize("count", [100, 400, 2000])
def test_the_true_error_keeps_the_budget_on_average(count):
    """An overconfident tier: at confidence c it is wrong 2(1-c) of the time."""
    rng, errors = random.Random(count), []
    for _ in range(40):
        drawn = [1 - rng.random() / 8 for _ in range(count)]
        seen = [Trial(c, "a", "b" if rng.random() < 2 * (1 - c) else "a") for c in drawn]
        threshold = lowest_safe(seen, 0.05)
        errors.append(0 if threshold is None else 1 - threshold)
    assert 0 < mean(errors) <= 0.05


@pytest.mark.parametrize(
    ("sure", "wrong", "drifts", "floor"),
    [
        (50, 0, True, 0.967),
        (90, 0, True, 0.85),
        (250, 8, True, 0.9),
        (250, 8, False, 0.75),
        (1500, 65, True, 0.85),
    ],
)
def test_a_classifier_earns_its_doubtful_answers_with_a_long_or_clean_record(
    sure, wrong, drifts, floor
):
    record = trials(sure - wrong, wrong) + trials(100, 0, 0.6)
    assert Evidence(record, drifts, has_chances=True).threshold(0.05) == pytest.approx(floor, 1e-3)
    assert Evidence(record).threshold(0.05) == 0.6


def test_a_threshold_that_would_settle_nothing_is_none():
    assert Evidence(trials(200, 0, 0.6), has_chances=True).threshold(0.05) is None


def test_evidence_is_stored_with_its_format():
    evidence = Evidence([Trial(0.5, "a", None)], True, "model", 12.0)
    assert Evidence.from_bytes(evidence.to_bytes()) == evidence
    with pytest.raises(SaiError, match="newer SAI"):
        Evidence.from_bytes(evidence.to_bytes().replace(b'"format":1', b'"format":2'))
