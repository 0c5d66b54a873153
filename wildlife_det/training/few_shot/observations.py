"""What the two pretrained networks see in labelled photos. It is cached by image content, so a second fit is quick."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from wildlife_det.core.detections import Detections
from wildlife_det.core.errors import UserError
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.core.photo import Photo
from wildlife_det.inference.backends import open_backend, resized
from wildlife_det.inference.backends.pytorch import TorchBackend, placed
from wildlife_det.inference.predictor import Predictor
from wildlife_det.inference.two_stage import CROP_DETAIL, TwoStage, cut_crops, is_classified, rescored
from wildlife_det.io.cache import recall, store
from wildlife_det.io.files import digest_file
from wildlife_det.io.images import UnreadableImageError, read_for_network
from wildlife_det.labels.samples import Sample
from wildlife_det.models.detector import to_input
from wildlife_det.models.devices import choose_device
from wildlife_det.models.species import CropClassifier, CropFeatures, SpeciesHead
from wildlife_det.options import TrainOptions
from wildlife_det.options.few_shot import FewShotOptions
from wildlife_det.weights.finding import find_detector
from wildlife_det.weights.pretrained import load_features, pin_features

NEITHER, FALSE = -2, -1  # in place of a label: a box that teaches nothing, and one that shows no animal

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Observation:
    """One photo.

    Attributes:
        sample: Its labels.
        found: The detector's boxes.
        found_features: (N, D), of those boxes.
        labelled_features: (M, D), of the labelled boxes.
        found_labels: (N,), what the detector's boxes are taken to show, in a photo that has no boxes of its own.
    """

    sample: Sample
    found: Detections
    found_features: np.ndarray
    labelled_features: np.ndarray
    found_labels: np.ndarray | None = None

    def classified(self, head: SpeciesHead, info: ModelInfo) -> Detections:
        """What a model with this head finds in the photo."""
        features = torch.tensor(self.found_features[is_classified(self.found, info)], device=head.weight.device)
        return rescored(self.found, head(features).cpu().numpy(), info)


class Observer:
    """Runs the two networks, or recalls what they gave.

    Args:
        detector: With its threshold at the lowest score to classify.
        detector_file: Its weights.
        features: The feature network, on its device.
        features_name: Its name and commit.
        crop_size: The side of its input.
    """

    def __init__(
        self, detector: Predictor, detector_file: Path, features: CropFeatures, features_name: str, crop_size: int
    ) -> None:
        self.detector, self.features, self.features_name, self.crop_size = detector, features, features_name, crop_size
        settings = (detector.info.to_json(), detector.backend.description, features_name, features.precision, crop_size)
        self._identity = ascii((digest_file(detector_file), *settings)).encode()

    def observe(self, samples: Sequence[Sample], root: Path, *, with_labels: bool) -> list[Observation]:
        """An observation of each photo that can be read. The cache is not used where it lies in ``root``."""
        return list(self.each(_progress(samples), root, with_labels=with_labels))

    def each(self, samples: Iterable[Sample], root: Path, *, with_labels: bool) -> Iterator[Observation]:
        """The same, one at a time. Without ``with_labels``, they have no labelled features."""
        for sample in samples:
            with _left_out_if_unreadable():
                yield self._observe(sample, sample.boxes if with_labels else sample.boxes[:0], root)

    def _observe(self, sample: Sample, labelled: np.ndarray, root: Path) -> Observation:
        info = self.detector.info
        photo = cache(partial(read_for_network, sample.path, info.image_size * CROP_DETAIL, info.tile_size))
        if (rows := recall(key := self._key(sample.digest))) is None:
            (found,) = self.detector.detect([photo()])
            rows = np.column_stack([found.boxes, found.scores, found.labels, self._describe(photo(), found.boxes)])
            store(key, rows := rows.astype(np.float32), outside=root)
        features = recall(key := self._key(sample.digest + labelled.tobytes())) if len(labelled) else rows[:0, 6:]
        if features is None:
            store(key, features := self._describe(photo(), labelled), outside=root)
        found = Detections(rows[:, :4], rows[:, 4], rows[:, 5], info.class_names)
        return Observation(sample, found, rows[:, 6:], features)

    def _key(self, content: bytes) -> str:
        return f"few-shot-{hashlib.sha256(self._identity + content).hexdigest()[:40]}"

    @torch.no_grad()
    def _describe(self, photo: Photo, boxes: np.ndarray) -> np.ndarray:
        device = self.features.mean.device
        batches = (torch.tensor(crops, device=device) for crops in cut_crops(photo, boxes, self.crop_size))
        parts = [self.features(to_input(batch)).cpu().numpy() for batch in batches]
        return np.concatenate(parts or [np.empty((0, self.features.width), np.float32)])


def open_observer(detector_file: Path, options: TrainOptions) -> Observer:
    """The networks that the options of ``model=few_shot`` name."""
    model, device = FewShotOptions.from_dict(options.model), options.trainer.device
    features_name = pin_features(model.features)
    backend = open_backend(detector_file, device=device, allow=options.allow)
    if isinstance(backend, TwoStage):
        raise UserError(f"model.detector={model.detector} is a few_shot model itself. Give the detector under it.")
    detector = Predictor(resized(backend, options.image_size), threshold=model.min_score, tile_size=options.tile_size)
    features = placed(load_features(features_name, model.crop_size), choose_device(device))
    return Observer(detector, detector_file, features, features_name, model.crop_size)


def detect_with_cache(
    predictor: Predictor, weights: Path, samples: Sequence[Sample], root: Path
) -> Iterator[tuple[Sample, Detections]]:
    """What the model in the file ``weights`` finds in each photo. A ``few_shot`` run uses the cache that fits use."""
    stages, info = predictor.backend, predictor.info
    is_run = isinstance(stages, TwoStage) and isinstance(stages.classifier, TorchBackend)
    if not is_run:
        for sample in _progress(samples):
            with _left_out_if_unreadable():
                yield sample, predictor(sample.path)
        return
    classifier: CropClassifier = stages.classifier.detector  # type: ignore[attr-defined]
    detector = Predictor(stages.detector, threshold=info.model["min_score"], tile_size=info.tile_size)  # type: ignore[attr-defined]
    observer = Observer(
        detector, find_detector(info, weights), classifier.features, info.model["features"], info.model["crop_size"]
    )
    for photo in observer.each(_progress(samples), root, with_labels=False):
        yield photo.sample, photo.classified(classifier.head, info).above(info.threshold)


def _progress(samples: Sequence[Sample]) -> Iterable[Sample]:
    return tqdm(samples, desc="Finding animals", unit="photo", leave=False, disable=None, delay=1)


@contextmanager
def _left_out_if_unreadable() -> Iterator[None]:
    try:
        yield
    except UnreadableImageError as error:
        logger.warning(f"Leaving out {error.path}: {error.reason}.")
