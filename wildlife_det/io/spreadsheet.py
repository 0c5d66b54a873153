"""These have moved to ``tables``."""

from wildlife_det.io.tables import from_cell, to_cell

__all__ = ["from_cell", "to_cell"]
