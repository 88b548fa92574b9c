"""Keeping score of a model while it learns, beside its rivals."""
