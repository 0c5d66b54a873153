import tracemalloc

import cv2
import numpy as np
import pytest

from tests.inference.blobs import ground, scene
from wildlife_det import Detections
from wildlife_det.core.photo import Photo
from wildlife_det.inference.video.association import Tracker
from wildlife_det.inference.video.motion import CameraMotion


def follow(frames, rate=30):
    """The confirmed tracks of each frame, given as rows of left, top, side and score under a still camera."""
    tracker = Tracker(threshold=0.5, memory_s=1)
    ids = []
    for index, rows in enumerate(frames):
        boxes = [(left, top, left + side, top + side) for left, top, side, _ in rows]
        found = Detections(boxes, [row[3] for row in rows], [0] * len(rows), ("seal",))
        ids.append(tracker.update(found, index / rate, np.eye(2, 3), (1000, 1000)).tolist())
    return [[track for track in each if tracker.species(track) is not None] for each in ids]


def test_two_animals_that_cross_keep_their_tracks_while_one_is_hidden():
    frames = [
        [(100 + 10 * t, 100, 40, 0.9), (700 - 10 * t, 105, 40, 0.9)][: 1 if 26 < t < 34 else 2] for t in range(50)
    ]
    tracks = follow(frames)
    assert tracks[0] == tracks[-1] == [1, 2]


def test_an_animal_that_runs_most_of_its_length_each_frame_is_one():
    assert follow([[(20 + 30 * t, 100, 36, 0.9)] for t in range(20)]) == [[1]] * 20


def test_a_pup_inside_its_mothers_box_keeps_its_own_track():
    frames = [[(100, 100, 80, 0.9), (120, 120, 25, 0.8)][t % 5 == 3 : 1 if t % 5 == 1 else 2] for t in range(15)]
    assert follow(frames) == [[1, 2], [1], [1, 2], [2], [1, 2]] * 3


def test_a_second_box_now_and_then_is_not_a_second_animal_but_a_steady_one_is():
    boxes = [(100, 100, 60, 0.8), (112, 112, 60, 0.7)]
    taking_turns = [boxes if t % 5 == 0 else [boxes[t % 2]] for t in range(20)]
    assert follow(taking_turns) == [[1]] * 20
    assert follow([boxes] * 20) == [[1, 2]] * 20


def test_weak_detections_bridge_a_long_gap_but_are_not_reported():
    strong, weak = [[(100, 100, 40, 0.9)]] * 40, [[(100, 100, 40, 0.2)]] * 150
    assert follow(strong + weak + strong) == [[1]] * 40 + [[]] * 150 + [[1]] * 40


@pytest.mark.parametrize("scores", [[0.9, 0.9] + [0.0] * 8, [0.6, 0.2, 0.2, 0.2, 0.2] * 8])
def test_a_flash_or_a_rock_that_seldom_passes_the_threshold_is_not_counted(scores):
    assert not any(follow([[(100, 100, 40, score)] if score else [] for score in scores]))


@pytest.mark.parametrize(("angle", "zoom", "shift"), [(0, 1, 0), (3, 1.03, 20), (25, 1, 250)])
def test_camera_motion_is_found_in_true_pixels(angle, zoom, shift):
    before = cv2.resize(ground(480, 270), (960, 540))
    truth = cv2.getRotationMatrix2D((480, 270), angle, zoom) + np.array([[0, 0, shift], [0, 0, -shift / 4]])
    motion = CameraMotion()
    assert motion(Photo.from_array(before)) is None
    found = motion(Photo.from_array(cv2.warpAffine(before, truth, (960, 540))))
    np.testing.assert_allclose(found @ [400, 300, 1], truth @ [400, 300, 1], atol=2)


def test_blank_frames_give_no_motion():
    motion = CameraMotion()
    assert [motion(Photo.from_array(scene(96, 64))) for _ in range(2)] == [None, None]


def test_a_colony_is_tracked_without_comparing_every_pair():
    corners = np.stack(np.divmod(np.arange(6000), 80), axis=1) * 14.0 + 20
    tracker, random = Tracker(threshold=0.5, memory_s=1), np.random.default_rng(0)
    tracemalloc.start()
    for frame in range(3):
        order = random.permutation(6000) if frame else np.arange(6000)
        boxes = np.hstack([corners, corners + 12])[order] + 2 * frame
        found = Detections(boxes, np.full(6000, 0.9), np.zeros(6000), ("tern",))
        assert (tracker.update(found, frame / 30, None, (1200, 1200)) == order + 1).all()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 6000**2
