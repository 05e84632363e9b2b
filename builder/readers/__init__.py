"""Readers of user-supplied files: documents, sentence pairs, tables and test sets."""
