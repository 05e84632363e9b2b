"""Locating, downloading, decompressing and parsing Wikimedia's dump files."""
