"""The ``audit`` command."""

import logging
from pathlib import Path

from wildlife_det.labels.audit.report import audit_data
from wildlife_det.labels.audit.summary import audit_summary
from wildlife_det.options import AuditOptions

logger = logging.getLogger(__name__)


def run(options: AuditOptions) -> Path:
    """Audit the data set, and return the output folder."""
    folder, report = audit_data(options)
    logger.info(audit_summary(report, folder))
    return folder
