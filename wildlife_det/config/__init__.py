"""From overrides and config files to a command's options."""
