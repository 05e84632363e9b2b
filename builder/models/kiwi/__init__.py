"""COMET-Kiwi, a reference-free quality estimation model for translations."""
