"""A release as files for other tools."""
