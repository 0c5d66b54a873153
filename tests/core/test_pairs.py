import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from wildlife_det.core.assignment import best_pairs
from wildlife_det.core.boxes import overlapping_pairs, pairwise_intersection


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 30, 700]), st.sampled_from([0, 5, 600]))
def test_overlapping_pairs_are_those_that_share_an_area(seed, count, other_count):
    random = np.random.default_rng(seed)
    corners = random.integers(0, 300, (count + other_count, 2))
    boxes = np.hstack([corners, corners + 1 + random.pareto(1, corners.shape).round() * 3])
    expected = np.nonzero(pairwise_intersection(boxes[:count], boxes[count:]))
    assert np.array_equal(overlapping_pairs(boxes[:count], boxes[count:]), expected)


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 30), st.floats(0, 0.4))
def test_best_pairs_weigh_as_much_as_the_dense_solution(seed, height, width, share):
    random = np.random.default_rng(seed)
    weights = random.integers(1, 5, (height, width)) / 4 * (random.random((height, width)) < share)
    rows, columns = best_pairs(*np.indices(weights.shape).reshape(2, -1), weights.ravel())
    assert len(set(rows)) == len(set(columns)) == len(rows) and weights[rows, columns].all()
    assert weights[rows, columns].sum() == weights[linear_sum_assignment(weights, maximize=True)].sum()
