"""The ``augment`` options."""

from wildlife_det.options import AugmentOptions

AugmentSettings = AugmentOptions
