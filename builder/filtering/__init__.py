"""Pooling corpora that are already aligned."""
