"""Wikitext markup other than templates, one module for each kind."""
