"""The ``audit`` command."""

import logging
from functools import partial
from pathlib import Path

from wildlife_det.labels.audit.report import audit_data
from wildlife_det.labels.audit.summary import audit_summary
from wildlife_det.options import AuditOptions

logger = logging.getLogger(__name__)


def run(options: AuditOptions) -> Path:
    """Audit the data set, and return the output folder."""
    trial = None
    if options.detector is not None:
        from wildlife_det.evaluation.detector_trial import try_detector  # it brings in torch

        trial = partial(try_detector, options)
    folder, report = audit_data(options, try_detector=trial)
    logger.info(audit_summary(report, folder))
    return folder
