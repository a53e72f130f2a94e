"""Estimates, intervals and tests on plain arrays. They know nothing of slides."""
