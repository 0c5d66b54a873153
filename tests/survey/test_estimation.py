import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.census_interval import (
    Scenario,
    SecondSpecies,
    coverage,
    half_width,
    randomly_sampled_surveys,
    reviewed_surveys,
)
from wildlife_det.survey.review.estimation import Estimate, estimate_total
from wildlife_det.survey.review.sampling import draw_photos, importance, lots


def draw(detected, count, seed=0):
    return draw_photos(importance(detected[:, None]), lots([str(n) for n in range(len(detected))], seed), count)


@pytest.mark.parametrize(
    ("scenario", "reviewed"),
    [(Scenario(), 5), (Scenario(), 40), (Scenario(recall_spread=0.2, glare=0.02), 15), (Scenario(herd=2), 20)],
)
def test_the_interval_covers_the_truth(scenario, reviewed):
    assert coverage(reviewed_surveys(scenario, reviewed)) >= 0.93


def test_the_estimate_is_unbiased_and_far_tighter_than_random_sampling():
    rows = reviewed_surveys(Scenario(), 40, 400)
    assert rows[:, 1].mean() == pytest.approx(rows[:, 0].mean(), rel=0.01)
    assert half_width(rows) < half_width(randomly_sampled_surveys(Scenario(), 40, 100)) / 4


@pytest.mark.parametrize(
    "scenario",
    [
        SecondSpecies(mixed=1),
        SecondSpecies(Scenario(occupied=0.05), confused=0.1),
        SecondSpecies(Scenario(occupied=0.02, herd=2, false_alarms=0.01)),
    ],
)
def test_photos_drawn_for_another_class_do_not_bias_the_total(scenario):
    rows = reviewed_surveys(scenario, 40, 400)
    assert rows[:, 1].mean() == pytest.approx(rows[:, 0].mean(), rel=0.06)
    assert coverage(rows) >= 0.93


counts = st.one_of(st.just(0), st.integers(0, 300))


@given(st.lists(st.tuples(counts, counts), min_size=1, max_size=40), st.integers(5, 20), st.integers(0, 99))
def test_the_interval_never_falls_below_what_was_counted(photos, count, seed):
    detected, truth = np.array(photos).T
    sample = draw(detected, count, seed)
    estimate = estimate_total(detected, sample, truth[sample.indices])
    assert truth[sample.indices].sum() <= estimate.low <= estimate.count <= estimate.high
    if count >= len(photos):
        assert estimate == Estimate(*[truth.sum()] * 3)
    else:
        assert estimate.low < estimate.high


def test_finding_nothing_in_a_sample_does_not_prove_that_nothing_is_there():
    nothing = np.zeros(400, int)
    estimate = estimate_total(nothing, draw(nothing, 40), nothing[:40])
    assert (estimate.count, estimate.low) == (0, 0)
    assert 15 < estimate.high < 40


def test_weights_undo_the_chances_and_no_photo_is_without_one():
    detected = np.array([0] * 20 + [1] * 5 + [4, 4, 9, 50, 200])
    weights = np.zeros(len(detected))
    for seed in range(3000):
        sample = draw(detected, 10, seed)
        weights[sample.indices] += sample.weights / 3000
    assert weights == pytest.approx(1, abs=0.2)


def test_a_larger_draw_holds_the_smaller_one():
    detected = np.random.default_rng(0).poisson(0.5, 200)
    assert set(draw(detected, 20).indices) < set(draw(detected, 35).indices)
