"""Wikitext templates, rendered with the patterns of a language profile."""
