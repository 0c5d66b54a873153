"""Labelled images: reading, checking, splitting and converting them. Imports no torch."""
