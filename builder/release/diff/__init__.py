"""The differences between the pairs of two releases."""
