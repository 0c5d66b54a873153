from functools import partial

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
from wildlife_det.survey.review.advice import photos_needed
from wildlife_det.survey.review.estimation import Estimate, estimate_total
from wildlife_det.survey.review.sampling import Sample, importance, random_numbers, sample_photos


def sampled(detected, count, seed=0):
    return sample_photos(
        importance(detected[:, None]), random_numbers([str(n) for n in range(len(detected))], seed), count
    )


@pytest.mark.parametrize(
    ("scenario", "reviewed"),
    [(Scenario(), 5), (Scenario(), 40), (Scenario(recall_spread=0.2, glare=0.02), 15), (Scenario(herd=2), 20)],
)
def test_the_interval_covers_the_truth(scenario, reviewed):
    assert coverage(reviewed_surveys(scenario, reviewed)) >= 0.93


@pytest.mark.parametrize("lost_herds", [0.15, 0.3])
@pytest.mark.parametrize("weak", [{}, {"weak_noise": 1}, {"weak_noise": 1, "weak_animals": 0.7}])
def test_the_interval_covers_herds_that_are_missed_whole(lost_herds, weak):
    for reviewed in (40, 100):
        assert coverage(reviewed_surveys(Scenario(lost_herds=lost_herds, **weak), reviewed, 200)) >= 0.93


@pytest.mark.parametrize("few_herds", [{"photos": 150}, {"occupied": 0.03, "herd": 200}])
def test_the_interval_covers_missed_herds_where_herds_are_few(few_herds):
    assert coverage(reviewed_surveys(Scenario(lost_herds=0.3, **few_herds), 40)) >= 0.92


def test_an_ordinary_review_is_not_wide():
    rows = reviewed_surveys(Scenario(), 40, 100)
    assert half_width(rows) < 0.4
    assert np.mean([Estimate(*row[1:]).is_wide for row in rows]) < 0.35
    assert [Estimate(*each).is_wide for each in ((113, 5, 792), (0, 0, 3), (1, 1, 3))] == [True, True, False]


def test_weak_detections_lead_the_review_to_missed_herds():
    def error(**weak):
        rows = reviewed_surveys(Scenario(lost_herds=0.3, **weak), 40, 200)
        return np.abs(rows[:, 1] / rows[:, 0] - 1).mean()

    assert error(weak_noise=1, weak_animals=0.7) < error() / 2


def test_the_allowance_for_unseen_herds_shrinks_with_the_empty_photos_reviewed():
    detected, highs = np.array([20] * 10 + [0] * 990), []
    for empty in (10, 100, 500, 990):
        sample = Sample(np.arange(10 + empty), np.where(detected > 0, 1, empty / 990))
        highs.append(estimate_total(detected, sample, detected[sample.indices]).high)
    assert highs[0] > highs[1] > highs[2] > highs[3] == 200


@pytest.mark.parametrize("chance", [0.5, 1])
@pytest.mark.parametrize(("found", "total"), [(0, 0), (2, 20), (8, 80)])
def test_a_single_reviewed_photo_corrects_its_species(chance, found, total):
    detected = np.full(10, 4)
    estimate = estimate_total(detected, Sample(np.array([0]), np.array([chance] + [0.1] * 9)), np.array([found]))
    assert (estimate.count, estimate.low, estimate.ratio_photos) == (total, found, 1)
    assert estimate.high > 2 * max(total, 40)


def test_the_advised_review_reaches_the_margin_that_it_promises():
    random, margins = np.random.default_rng(0), []
    for _ in range(20):
        truth, detected, _ = Scenario(occupied=0.15, herd=2).survey(random)
        sizes = importance(detected)
        sample_of = partial(sample_photos, sizes, random.random(len(truth)))
        larger = sample_of(photos_needed(detected[:, 0], sizes, sample_of, 40, truth[sample_of(40).indices]))
        margins.append(estimate_total(detected[:, 0], larger, truth[larger.indices]).margin)
    assert np.median(margins) == pytest.approx(0.25, abs=0.04)


def test_the_estimate_is_unbiased_and_tighter_than_random_sampling():
    rows = reviewed_surveys(Scenario(), 40, 400)
    assert rows[:, 1].mean() == pytest.approx(rows[:, 0].mean(), rel=0.01)
    assert half_width(rows) < half_width(randomly_sampled_surveys(Scenario(), 40, 100)) / 2


@pytest.mark.parametrize(
    "scenario",
    [
        SecondSpecies(mixed=1),
        SecondSpecies(Scenario(occupied=0.05), confused=0.1),
        SecondSpecies(Scenario(occupied=0.02, herd=2, false_alarms=0.01)),
    ],
)
def test_photos_sampled_for_another_class_do_not_bias_the_total(scenario):
    rows = reviewed_surveys(scenario, 40, 400)
    assert rows[:, 1].mean() == pytest.approx(rows[:, 0].mean(), rel=0.06)
    assert coverage(rows) >= 0.93


counts = st.one_of(st.just(0), st.integers(0, 300))


@given(st.lists(st.tuples(counts, counts), min_size=1, max_size=40), st.integers(5, 20), st.integers(0, 99))
def test_the_interval_never_falls_below_what_was_counted(photos, count, seed):
    detected, truth = np.array(photos).T
    sample = sampled(detected, count, seed)
    estimate = estimate_total(detected, sample, truth[sample.indices])
    assert truth[sample.indices].sum() <= estimate.low <= estimate.count <= estimate.high
    if count >= len(photos):
        assert estimate == Estimate(*[truth.sum()] * 3)
    else:
        assert estimate.low < estimate.high


def test_finding_nothing_in_a_sample_does_not_prove_that_nothing_is_there():
    nothing = np.zeros(400, int)
    estimate = estimate_total(nothing, sampled(nothing, 40), nothing[:40])
    assert (estimate.count, estimate.low) == (0, 0)
    assert 15 < estimate.high < 40


def test_weights_undo_the_chances_and_no_photo_is_without_one():
    detected = np.array([0] * 20 + [1] * 5 + [4, 4, 9, 50, 200])
    weights = np.zeros(len(detected))
    for seed in range(3000):
        sample = sampled(detected, 10, seed)
        weights[sample.indices] += sample.weights / 3000
    assert weights == pytest.approx(1, abs=0.2)


def test_a_larger_sample_holds_the_smaller_one():
    detected = np.random.default_rng(0).poisson(0.5, 200)
    assert set(sampled(detected, 20).indices) < set(sampled(detected, 35).indices)
