"""Nominal drives to a profile."""
