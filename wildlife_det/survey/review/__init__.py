"""Correcting the count from a sample that a person has checked."""
