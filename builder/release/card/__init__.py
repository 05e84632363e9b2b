"""README.md: the dataset card."""
