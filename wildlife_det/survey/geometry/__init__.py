"""Where each photo lies on the ground."""
