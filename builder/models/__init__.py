"""Encoders behind one protocol, and their cache."""
