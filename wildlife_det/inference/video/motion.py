"""How the camera moved between two frames, told from the ground's texture."""

import cv2
import numpy as np

from wildlife_det.core.letterbox import resize
from wildlife_det.core.photo import Photo

_LONG_SIDE = 480
_LEAST_POINTS = 12

Fit = tuple[int, np.ndarray | None]  # how many points agree, and on what


class CameraMotion:
    """Call it with each frame in turn."""

    def __init__(self) -> None:
        self._previous: np.ndarray | None = None

    def __call__(self, photo: Photo) -> np.ndarray | None:
        """The (2, 3) shift, turn and zoom from pixels of the frame before to this one's; None if it cannot be told."""
        height, width = photo.pixels.shape[:2]
        shrink = min(1, _LONG_SIDE / max(width, height))
        grey = cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2GRAY)
        grey = resize(grey, max(1, round(width * shrink)), max(1, round(height * shrink)))
        previous, self._previous = self._previous, grey
        if previous is None or previous.shape != grey.shape:
            return None
        corners = cv2.goodFeaturesToTrack(previous, 120, 0.01, max(grey.shape) / 30)
        if corners is None or len(corners) < _LEAST_POINTS:
            return None
        moved, followed, _ = cv2.calcOpticalFlowPyrLK(
            previous, grey, corners, corners.copy(), winSize=(15, 15), maxLevel=4
        )
        agreeing, motion = _fit(corners[followed == 1], moved[followed == 1])
        if agreeing < len(corners) * 0.4:  # too far a jump for optical flow, as with a large stride
            agreeing, motion = max((agreeing, motion), _match_features(previous, grey), key=lambda fit: fit[0])
        if motion is None or agreeing < _LEAST_POINTS:
            return None
        motion[:, 2] *= photo.width / grey.shape[1], photo.height / grey.shape[0]
        return motion


def _fit(before: np.ndarray, after: np.ndarray) -> Fit:
    if len(before) < _LEAST_POINTS:
        return 0, None
    motion, agreeing = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=1.5)
    if motion is None or not 0.5 < np.hypot(*motion[0, :2]) < 2:
        return 0, None
    return int(agreeing.sum()), motion


def _match_features(previous: np.ndarray, grey: np.ndarray) -> Fit:
    finder = cv2.ORB.create(600, nlevels=2, edgeThreshold=16, fastThreshold=8)
    (before, old), (after, new) = (finder.detectAndCompute(image, None) for image in (previous, grey))
    if old is None or new is None:
        return 0, None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(old, new)
    return _fit(
        np.array([before[pair.queryIdx].pt for pair in pairs]), np.array([after[pair.trainIdx].pt for pair in pairs])
    )
