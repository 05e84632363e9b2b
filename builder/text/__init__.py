"""Normalisation, tokenisation, sentence splitting and match keys."""
