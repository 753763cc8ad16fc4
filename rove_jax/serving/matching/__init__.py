"""Matching texts by their letters, their words and their meaning together."""

MEANING = 0.3
"""The default share of meaning in a score."""

DUPLICATES = 0.7
"""The default score from which two texts are duplicates."""
