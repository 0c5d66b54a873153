"""The census as one page."""
